package redact

import (
	"regexp"
	"strings"
)

// webhookURL matches the URLs of services that take their credential in the path, up to the end of that
// credential. What comes before it names a channel or a bot, and stays so that it is still compared.
var webhookURL = regexp.MustCompile(`(?i)://(?:` + strings.Join([]string{
	`hooks\.slack\.com(?::\d+)?/(?:services|workflows|triggers|commands|actions)(?:/\w+){2,3}/`,
	`(?:\w+\.)?discord(?:app)?\.com(?::\d+)?/api(?:/v\d+)?/webhooks/\d+/`,
	`api\.telegram\.org(?::\d+)?(?:/file)?/bot\d+(?::|%3A)`,
	`(?:[\w-]+\.webhook|outlook)\.office\.com(?::\d+)?/\w+/[\w@%-]+/IncomingWebhook/`,
}, "|") + `)([\w-]+)`)

// webhookHosts lets nearly every URL skip the slower regular expression.
var webhookHosts = []string{".slack.com", "discord", ".telegram.org", ".office.com"}

// replaceWebhookSecrets replaces the credential of each such URL in text.
func replaceWebhookSecrets(text string, hide func(secret string) string) string {
	lower := strings.ToLower(text)
	for _, host := range webhookHosts {
		if !strings.Contains(lower, host) {
			continue
		}
		var edits []Edit
		for _, match := range webhookURL.FindAllStringSubmatchIndex(text, -1) {
			start := match[2]
			end := match[3]
			edits = append(edits, Replace(start, end, hide(text[start:end])))
		}
		return applyToString(text, edits)
	}
	return text
}

func (p *Pass) webhookSecrets(text string) string {
	return replaceWebhookSecrets(text, func(secret string) string { return p.Hide(secret, Confined) })
}

// MaskWebhookSecrets replaces the credential in the path of a known webhook with a placeholder that has no label.
// A URL then compares equal to its redacted form.
func MaskWebhookSecrets(url string) string {
	return replaceWebhookSecrets(url, func(string) string { return unlabelled })
}
