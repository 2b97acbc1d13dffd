package hermes

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestChats(t *testing.T) {
	for _, c := range []struct {
		env, config string
		want        []Chat
	}{
		{"\ufeffTELEGRAM_HOME_CHANNEL=7\r\nTELEGRAM_ALLOWED_USERS=5, 7\r\n", "", []Chat{{"telegram", "7", "7"}}},
		{"TELEGRAM_HOME_CHANNEL=-100\nTELEGRAM_ALLOWED_USERS=5,7\nTELEGRAM_HOME_CHANNEL_NAME=Family\n", "", []Chat{{"telegram", "-100", ""}}},
		{"DISCORD_ALLOWED_USERS=42\n", "DISCORD_HOME_CHANNEL: 900\n", []Chat{{"discord", "900", "42"}}},
		{"SLACK_ALLOWED_USERS=*\nMATRIX_HOME_ROOM=\n", "platforms: {slack: {home_channel: {chat_id: C1}}}", []Chat{{"slack", "C1", ""}}},
		{"# SIGNAL_HOME_CHANNEL=1\nSMS_HOME_CHANNEL=2\n", "platforms: {sms: {enabled: false}}", nil},
	} {
		home := At(t.TempDir())
		for name, text := range map[string]string{".env": c.env, "config.yaml": c.config} {
			if err := os.WriteFile(filepath.Join(home.Dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := home.Chats(func(string) string { return "" }); !slices.Equal(got, c.want) {
			t.Errorf("%q %q: %v, want %v", c.env, c.config, got, c.want)
		}
	}
}
