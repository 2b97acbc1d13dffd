package compress

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"herma/internal/base/jsonobj"
)

// subjects are what a made-up conversation is about: the topic as a user would type it, and its vocabulary.
var subjects = [][2]string{
	{
		"migration to Fly.io",
		"region volume machine secret release proxy",
	},
	{"billing invoices", "customer refund tax currency coupon ledger"},
	{
		"login page",
		"password session cookie form captcha redirect",
	},
	{"nightly backups", "bucket snapshot retention schedule restore checksum"},
	{
		"search ranking",
		"index query shard synonym analyzer boost",
	},
	{"email newsletter", "template subscriber bounce header footer campaign"},
}

type fact struct {
	subject int
	value   string
	// named says that its sentence names the subject. Otherwise only the turn's question does.
	named bool
}

// planted makes a conversation of 120 turns with one fact in each: in the question, in a tool's
// output or in the answer. Around them is text of the same words, with numbers that do not matter.
func planted(random *rand.Rand) (messages []Message, facts []fact) {
	pick := func(words string) string { list := strings.Fields(words); return list[random.IntN(len(list))] }
	for turn := range 120 {
		f := fact{
			random.IntN(len(subjects)),
			fmt.Sprintf("%s-%05d", pick("amber birch cedar delta ember"), 100*turn+random.IntN(100)),
			random.IntN(2) == 0,
		}
		topic, words := subjects[f.subject][0], subjects[f.subject][1]
		filler := func(lines int) (text []string) {
			for range lines {
				text = append(text, fmt.Sprintf("The %s %s %s %s in %d ms.", pick(words), pick("check test job step handler"),
					pick("passed loaded finished started"), pick("again quickly normally twice"), random.IntN(9000)))
			}
			return text
		}
		texts := [][]string{
			append([]string{pick("Check Review Continue Improve") + " the " + topic + "."}, filler(2)...),
			filler(20 + random.IntN(120)),
			filler(2 + random.IntN(10)),
		}
		sentence := fmt.Sprintf("The %s is %s.", pick(words), f.value)
		if f.named {
			sentence = fmt.Sprintf("For the %s, the %s is %s.", topic, pick(words), f.value)
		}
		at := random.IntN(len(texts))
		texts[at] = slices.Insert(texts[at], 1+random.IntN(len(texts[at])), sentence)
		messages = slices.Concat(
			messages,
			[]Message{Say("user", strings.Join(texts[0], " "))},
			step(
				fmt.Sprint("call_", turn),
				"./run "+pick(words),
				strings.Join(texts[1], "\n"),
			),
			[]Message{Say("assistant", strings.Join(texts[2], " "))},
		)
		facts = append(facts, f)
	}
	return messages, facts
}

// newest keeps the latest whole turns that fit.
func newest(messages []Message, budget int) []Message {
	for Size(messages) > budget || messages[0].Role != "user" {
		messages = messages[1:]
	}
	return messages
}

// BenchmarkFactsKept reports the share of planted facts that a compression to a part of the size keeps.
func BenchmarkFactsKept(b *testing.B) {
	for _, percent := range []int{2, 5, 20} {
		for _, way := range []string{"herma", "newest"} {
			b.Run(fmt.Sprintf("budget=%d%%/%s", percent, way), func(b *testing.B) {
				kept, all := map[string]float64{}, map[string]float64{}
				for seed := range uint64(b.N) {
					b.StopTimer()
					messages, facts := planted(rand.New(rand.NewPCG(seed, 0)))
					budget := Size(messages) * percent / 100
					result := newest(messages, budget)
					b.StartTimer()
					if way == "herma" {
						r, err := Compress(messages, Options{Topic: subjects[0][0], Budget: budget, Redactor: shapes})
						if err != nil {
							b.Fatal(err)
						}
						result = r.Messages
					}
					b.StopTimer()
					text := string(jsonobj.Encode(result))
					for _, f := range facts {
						kind := map[bool]string{true: "%on-topic-named", false: "%on-topic-unnamed"}[f.named]
						if f.subject != 0 {
							kind = "%off-topic"
						}
						all[kind]++
						if strings.Contains(text, f.value) {
							kept[kind]++
						}
					}
				}
				for kind := range all {
					b.ReportMetric(100*kept[kind]/all[kind], kind)
				}
			})
		}
	}
}
