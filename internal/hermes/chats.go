package hermes

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A Chat is a platform's home channel, where Hermes delivers what is meant for its owner.
type Chat struct {
	Platform, Channel string
	// Owner is the id of the one user whose chat it must be, or empty if the settings leave that open.
	Owner string
}

// Chats lists the home channels that .env and config.yaml name, by platform.
func (h Home) Chats(getenv func(string) string) (chats []Chat) {
	config, _ := h.Config() // Hermes takes nothing from a broken one
	// "/sethome" has saved the variables in either file.
	variables := map[string]string{}
	for _, name := range config.Names() {
		variables[name] = config.Member(name).String()
	}
	maps.Copy(variables, h.Env(getenv).Values)

	channels := map[string]string{}
	for _, platform := range config.Get("platforms").Names() {
		channels[platform] = config.Get("platforms").Member(platform).Get("home_channel.chat_id").String()
	}
	for name, value := range variables {
		for _, suffix := range []string{"_HOME_CHANNEL", "_HOME_ROOM", "_HOME_ADDRESS"} {
			if platform, isHome := strings.CutSuffix(name, suffix); isHome {
				platform = strings.ToLower(platform)
				channels[platform] = cmp.Or(strings.TrimSpace(value), channels[platform])
			}
		}
	}
	for _, platform := range slices.Sorted(maps.Keys(channels)) {
		chat := Chat{Platform: platform, Channel: channels[platform]}
		if chat.Channel == "" || !config.Get("platforms").Member(platform).Get("enabled").Bool(true) {
			continue
		}
		users := strings.Fields(strings.ReplaceAll(variables[strings.ToUpper(platform)+"_ALLOWED_USERS"], ",", " "))
		if slices.Contains(users, chat.Channel) { // a private chat has the id of its user
			chat.Owner = chat.Channel
		} else if len(users) == 1 && users[0] != "*" {
			chat.Owner = users[0]
		}
		chats = append(chats, chat)
	}
	return chats
}
