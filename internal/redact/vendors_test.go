package redact

import (
	"strings"
	"testing"
)

// madeUp is the body of the tokens below, which are put together so that no scanner takes them for real ones.
const madeUp = "Zq7" + "Lm4Rt8Wx2Kp5Vn9Bc3Hd6Jf1Gs0YaEuTi"

const madeUpUUID = "1a2b3c4d-5e6f-" + "7a8b-9c0d-1e2f3a4b5c6d"

func TestEveryVendorsPrefixIsFound(t *testing.T) {
	t.Parallel()
	if len(allShapes()) > maxShapes {
		t.Fatalf("there are %d shapes: raise maxShapes", len(allShapes()))
	}
	r, _ := New(Rules{})
	for _, v := range vendors {
		for prefix := range strings.FieldsSeq(v.prefixes) {
			for _, body := range []string{madeUp[:v.min], madeUp, strings.Repeat("a", 40)} {
				text := `paste\n` + prefix + body + " here"
				if got := r.Text(text, nil); got != `paste\n[REDACTED:`+v.label+"] here" {
					t.Errorf("%s became %s", text, got)
				}
			}
		}
	}
}

func TestSecretsThatAreKnownByTheirPlace(t *testing.T) {
	t.Parallel()
	r, _ := New(Rules{})
	for _, c := range [][3]string{
		{"https://api.telegram.org/bot123456789:", madeUp, "/sendMessage"},
		{"https://api.telegram.org/bot7123456789%3A", madeUp, "/sendMessage"},
		{"/bot7123456789%3a", madeUp, "/getMe"},
		{"https://open.feishu.cn/open-apis/bot/v2/hook/", madeUpUUID, " now"},
		{"https://open.larksuite.com/open-apis/bot/v2/hook/", madeUpUUID, `"`},
		{"https://oapi.dingtalk.com/robot/send?access_token=", strings.Repeat("0f", 32), "&timestamp=1"},
		{"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=", madeUpUUID, " now"},
		{"sign with ", "whsec" + "_" + madeUp[:5] + "+/" + madeUp + "=", " now"},
		{"use ", "ATATT" + "3" + madeUp + "=1A2B3C4D", " now"},
		{"my bot is 123456789:", madeUp, " thanks"},
		{"https://discord.com/api/webhooks/1234567890/", madeUp, "?wait=true"},
		{"log in with ", "M" + madeUp[:23] + ".Gh3_k1." + madeUp, " now"},
		{"use ", strings.Repeat("0f", 16) + "." + madeUp[:16], " now"},
		{"use ", "SG" + "." + madeUp[:22] + "." + madeUp, ". Then"},
		{"use ", "tvly-" + "dev-" + madeUp, " now"},
		{"use ", "pk-lf-" + "1a2b3c4d-5e6f-7a8b-9c0d-1e2f3a4b5c6d", " now"},
		{"tunnel run ", "eyJ" + madeUp, " now"},
		{"git clone https://", madeUp, "@example.org/a/b.git"},
		{"curl -H 'Authorization: Basic ", "dXNlcjpw" + "YXNzd29yZA==", "' x"},
		{"X-Api-Key: ", madeUp[:10], "\n"},
		{"https://example.org/a?b=1&sig=", madeUp, "&c=2"},
		{"GET /cb?access_token=", madeUp[:9], " HTTP/1.1"},
		{"export DB_PASS=", "hunter" + "two!", "\n"},
		{"db.password=", "hunter" + "2024", "\n"},
		{"  password: ", "hunter" + "2024", "\n"},
		{`{"password": "`, "hunter" + "two", `"}`},
		{`{\"secret_value\": \"`, madeUp[:12], `\"}`},
		{`{'private_key': '`, madeUp, `'}`},
	} {
		got := r.Text(c[0]+c[1]+c[2], nil)
		marker := strings.TrimSuffix(strings.TrimPrefix(got, c[0]), c[2])
		if !strings.HasPrefix(marker, "[REDACTED:") || strings.Index(marker, "]") != len(marker)-1 {
			t.Errorf("%s became %s", c[0]+c[1]+c[2], got)
		}
	}
}

func TestCodeThatResemblesATokenStays(t *testing.T) {
	t.Parallel()
	r, _ := New(Rules{})
	for _, text := range []string{
		"sk_buff_head_init(list)", "hf_hub_download", "npm_package_version", "exa_search_results_v2", "team_abcdefghijkl",
		"ssh://git@example.org/a", "ssh://deployment@example.org", "password: SecretStr", "token = tokens1", "key=value123",
		"API_KEY=$OTHER_KEY", "MAX_TOKENS=100000", "KEY_FILE=/etc/a.key", "API_KEY=your-key-here", "auth=basic_auth2(user)",
		"Authorization: Bearer $TOKEN", "authorization: not required", "data:application/json;base64,eyJ" + madeUp,
		"https://example.org/?code=python", `{"key": "PROJ-12345"}`,
	} {
		if got := r.Text(text, nil); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestAShortPasswordInAField(t *testing.T) {
	t.Parallel()
	r, _ := New(Rules{})
	if got := r.Field("password", "hunter"+"two", nil); got != "[REDACTED:assignment]" {
		t.Errorf("got %s", got)
	}
}
