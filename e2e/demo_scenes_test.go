//go:build e2e && linux

package e2e

import (
	"strings"
	"time"
)

const (
	large = "atlas-large"
	mini  = "atlas-mini"
	coder = "forge-coder"
	day   = 24 * time.Hour
)

const compressionSummary = `## Goal
Review the posts of the garden blog and build an index by season.

## Done
Read the posts on garlic (October), tomatoes (March) and compost (all year).

## Next
Write index.md.`

// answer is a closing turn. Its text has ´ for the backtick, which a Go raw
// string cannot hold.
func answer(text string) Turn { return Turn{Text: strings.ReplaceAll(text, "´", "`")} }

func calls(c ...Call) Turn { return Turn{Calls: c} }

func thinking(thought string, c ...Call) Turn { return Turn{Think: thought, Calls: c} }

func uptimeScene(age time.Duration, weekday, report, until string) scene {
	return scene{age, "Nightly uptime report, " + weekday, "status-page", []string{"-m", mini, "--source", "cron"}, []step{{
		line: "Summarise the uptime checks of " + weekday + " and save the report.", until: until,
		turns: []Turn{
			calls(shellCall("python3 uptime.py " + strings.ToLower(weekday[:3]))),
			calls(writeCall("reports/"+strings.ToLower(weekday)+".md", report+"\n")),
			answer(report),
		},
	}}}
}

// scenes are in the order in which they are recorded, oldest first.
var scenes = []scene{
	{6*day + 2*time.Hour, "Index the garden blog by season", "garden-blog", []string{"-m", large}, []step{
		{line: "What does the garlic post say?", until: "apart", turns: []Turn{
			calls(readCall("posts/garlic.md")), answer("Plant the cloves in **October**, 5 cm deep and 15 cm apart."),
		}},
		{line: "And the one about tomatoes?", until: "last frost", turns: []Turn{
			calls(readCall("posts/tomatoes.md")), answer("Sow indoors in **March**, and move them out after the last frost."),
		}},
		{line: "Are there any other posts?", until: "all year", turns: []Turn{
			calls(shellCall("wc -w posts/*.md")), calls(readCall("posts/compost.md")),
			answer("One more, on compost. It applies all year."),
		}},
		{line: "Which season has no post yet?", until: "winter", turns: []Turn{
			answer("Spring has tomatoes and autumn has garlic. That leaves summer and winter."),
		}},
		{line: "/compress", until: "Compressed"},
		{line: "Now write an index page, ordered by season.", until: "three posts", turns: []Turn{
			calls(writeCall("index.md", "# The garden year\n\n- Spring: [Tomatoes from seed](posts/tomatoes.md)\n"+
				"- Autumn: [Planting garlic](posts/garlic.md)\n- All year: [A compost heap](posts/compost.md)\n")),
			answer("I wrote ´index.md´. It links all three posts."),
		}},
	}},

	{4*day + 5*time.Hour, "Work out who pays whom", "ledger", []string{"-m", coder}, []step{{
		line: "Add a way to settle up with few payments.", until: "fewer than",
		turns: []Turn{
			thinking("I need to see how balances are represented before I design this.", readCall("ledger.py")),
			thinking(
				"Balances are cents by person. Pairing the largest debtor with the largest creditor clears one of them each time.",
				writeCall("settle.py", settleModule),
			),
			calls(shellCall(`python3 -c "from settle import settle; print(settle({'a': 700, 'b': -500, 'c': -200}))"`)),
			answer("´settle.py´ pairs the largest debtor with the largest creditor until the books are clear. " +
				"That takes at most one payment fewer than there are people."),
		},
	}}},

	uptimeScene(2*day+7*time.Hour, "Monday", `## Uptime on Monday

| Service | Uptime | Slowest |
|---|---:|---:|
| api | 100.00% | 212 ms |
| web | 99.86% | 840 ms |
| search | 99.93% | 1310 ms |

Nothing needs attention.`, "needs attention"),

	{21 * time.Hour, "Dark mode for the blog", "garden-blog", []string{"-m", large}, []step{
		{line: "Give the blog a dark mode that follows the system.", until: "switches", turns: []Turn{
			calls(readCall("style.css")),
			thinking(
				"A media query is enough. The green of the links is too dark on a dark page, so it needs a lighter shade.",
				patchCall(
					"style.css",
					"a {\n  color: #2f6b3a;\n}",
					"a {\n  color: #2f6b3a;\n}\n\n@media (prefers-color-scheme: dark) {\n"+
						"  body {\n    color: #e6e3da;\n    background: #1b1d1a;\n  }\n\n  a {\n    color: #8fd19b;\n  }\n}",
				),
			),
			answer("The page now switches with the system, and links get a lighter green in the dark."),
		}},
		{line: "Make the dark links hot pink.", until: "are now", turns: []Turn{
			calls(patchCall("style.css", "#8fd19b", "#ff4fa3")), answer("Dark links are now ´#ff4fa3´."),
		}},
		{line: "/undo", until: "Undid"},
		{line: "Use a warm amber for dark links instead.", until: "took back", turns: []Turn{
			thinking("I should check what the file holds now before I patch it.", shellCall("tail -n 4 style.css")),
			calls(patchCall("style.css", "#ff4fa3", "#f0b35a")),
			answer("Dark links are amber, ´#f0b35a´. The file still had a pink from the turn that you took back."),
		}},
	}},

	{17 * time.Hour, "Document the ledger modules", "ledger", []string{"-m", large}, []step{{
		line: "Write docs for both modules, in parallel.", until: "README links",
		turns: []Turn{
			thinking(
				"The two pages are independent, so each can go to a subagent.",
				Call{"delegate_task", map[string]any{"tasks": []map[string]string{
					{"goal": "Describe ledger.py in docs/ledger.md"}, {"goal": "Describe settle.py in docs/settle.md"},
				}}},
			),
			answer("Two subagents are on it, one for each module."),
		},
		more: Script{
			"ASYNC DELEGATION": {
				calls(readCall("README.md")),
				calls(
					patchCall("README.md", "between friends.",
						"between friends.\n\n- [Splitting bills](docs/ledger.md)\n- [Settling up](docs/settle.md)"),
				),
				answer("Both pages are in ´docs/´, and the README links them."),
			},
			"Describe ledger.py in": {
				calls(readCall("ledger.py")),
				calls(writeCall("docs/ledger.md", "# Splitting bills\n\nAmounts are whole cents.\n\n"+
					"- `split(total, people)` gives each person's share.\n- `balances(bills)` adds up who is owed what.\n")),
				answer("Wrote docs/ledger.md."),
			},
			"Describe settle.py in": {
				calls(readCall("settle.py")),
				calls(
					writeCall(
						"docs/settle.md",
						"# Settling up\n\n`settle(owed)` turns balances into `(payer, payee, cents)` payments.\n"+
							"The balances must add up to zero.\n",
					),
				),
				answer("Wrote docs/settle.md."),
			},
		},
	}}},

	uptimeScene(7*time.Hour, "Tuesday", `## Uptime on Tuesday

| Service | Uptime | Slowest |
|---|---:|---:|
| api | 100.00% | 198 ms |
| web | 100.00% | 505 ms |
| search | **98.68%** | 4870 ms |

Search failed 19 checks, and its slowest answer was close to the timeout.`, "close to the timeout"),

	{3 * time.Hour, "Fewer false alarms from search", "status-page", []string{"-m", mini, "--source", "telegram"}, []step{{
		line: "search keeps timing out. raise the timeout to 8s and retry twice", until: "before an alert",
		turns: []Turn{
			calls(readCall("monitor.ini")),
			calls(shellCall("sed -i 's/timeout_ms = 5000/timeout_ms = 8000/' monitor.ini")),
			calls(patchCall("monitor.ini", "retries = 0", "retries = 2")),
			answer("Done. A check now waits 8 s and is retried twice before an alert."),
		},
	}}},

	{100 * time.Minute, "Send alerts to the ops channel", "status-page", []string{"-m", coder}, []step{{
		line: "Write a script that posts alerts. The bot token is xoxb" + "-0000-FAKE-TOKEN-FOR-THE-DEMO", until: "new one",
		turns: []Turn{
			thinking("The token should not end up in a file that may be committed. The script can take it from the environment.",
				writeCall("alert.sh", alertScript)),
			calls(shellCall("chmod +x alert.sh && sh -n alert.sh && echo 'syntax ok'")),
			answer(`I wrote ´alert.sh´ and left the token out of it. Export ´SLACK_BOT_TOKEN´, then:

´´´sh
./alert.sh "search is slow"
´´´

> The token has been pasted into a chat, so consider issuing a new one.`),
		},
	}}},

	{0, "Fix the missing cent in bill splits", "ledger", []string{"-m", large}, []step{{
		line: "Splitting $10 three ways loses a cent. Find out why, fix it and add tests.", until: "take turns",
		turns: []Turn{
			{
				Think: "A lost cent sounds like each share being rounded on its own. I'll read the code before guessing further.",
				Text:  "I'll start with the code that computes the shares.", Calls: []Call{readCall("ledger.py")},
			},
			{
				Think: "split() rounds 333.33 to 333 and gives that to everyone, so the shares add up to 999. balances() inherits the " +
					"error, and settle() expects the books to balance. Tests first, so that I can see them fail.",
				Text:  "Every share is rounded separately. I'll reproduce that in a test first.",
				Calls: []Call{writeCall("test_ledger.py", splitTests)},
			},
			calls(shellCall("python3 -m unittest")),
			thinking(
				"Both fail as expected. divmod gives the base share and the cents left over, and the first few people take one each.",
				patchCall(
					"ledger.py",
					"    share = round(total / len(people))\n    return {person: share for person in people}",
					"    share, extra = divmod(total, len(people))\n    # The first few people carry the cents that do not divide.\n"+
						"    return {person: share + (i < extra) for i, person in enumerate(people)}",
				),
			),
			calls(shellCall("python3 -m unittest -v")),
			answer(`## The cause

´split()´ rounded each share on its own, so the remainder was dropped. ´balances()´ then no longer added up to zero.

| Bill | Before | After |
|---|---|---|
| $9.00 ÷ 3 | 3.00 + 3.00 + 3.00 | the same |
| $10.00 ÷ 3 | 3.33 + 3.33 + 3.33 = **9.99** | 3.34 + 3.33 + 3.33 |
| $20.00 ÷ 3 | 6.67 + 6.67 + 6.67 = **20.01** | 6.67 + 6.67 + 6.66 |

## The fix

´´´python
share, extra = divmod(total, len(people))
return {person: share + (i < extra) for i, person in enumerate(people)}
´´´

## Tests

1. An even split stays even.
2. The shares add up to the total.
3. The books balance over several bills.

Two of them failed before the change, and all three pass now. The extra cent always goes to the first person listed, so you may want people to take turns.`),
		},
	}}},
}
