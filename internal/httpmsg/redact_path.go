package httpmsg

import (
	"regexp"
	"strings"
)

// secretInPath matches the URLs of services that take their credential in the path, up to the end of that
// credential. What comes before it names a channel or a bot, and stays so that it is still compared.
var secretInPath = regexp.MustCompile(`(?i)://(?:` + strings.Join([]string{
	`hooks\.slack\.com(?::\d+)?/(?:services|workflows|triggers|commands|actions)(?:/\w+){2,3}/`,
	`(?:\w+\.)?discord(?:app)?\.com(?::\d+)?/api(?:/v\d+)?/webhooks/\d+/`,
	`api\.telegram\.org(?::\d+)?(?:/file)?/bot\d+(?::|%3A)`,
	`(?:[\w-]+\.webhook|outlook)\.office\.com(?::\d+)?/\w+/[\w@%-]+/IncomingWebhook/`,
}, "|") + `)([\w-]+)`)

// pathSecretHosts saves nearly every URL from the slower search.
var pathSecretHosts = []string{".slack.com", "discord", ".telegram.org", ".office.com"}

// hidePathSecrets replaces the credential of each such URL in text.
func hidePathSecrets(text string, hide func(secret string) string) string {
	lower := strings.ToLower(text)
	for _, host := range pathSecretHosts {
		if !strings.Contains(lower, host) {
			continue
		}
		var edits []edit
		for _, match := range secretInPath.FindAllStringSubmatchIndex(text, -1) {
			start, end := match[2], match[3]
			edits = append(edits, edit{start, end, hide(text[start:end])})
		}
		return editString(text, edits)
	}
	return text
}

func (p *pass) pathSecrets(text string) string {
	return hidePathSecrets(text, func(secret string) string { return p.hide(secret, false) })
}

// ComparablePath returns the path with every credential in it made the same, whether or not it was redacted.
func (r *Request) ComparablePath() string {
	hidden := Request{URL: hidePathSecrets(r.URL, func(string) string { return unlabelled })}
	return Unlabel(hidden.Path())
}
