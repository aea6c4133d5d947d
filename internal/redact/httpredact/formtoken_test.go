package httpredact

import (
	"testing"

	"github.com/reprise/reprise/internal/redact"
)

func TestTheTokensOfFrameworks(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	for _, m := range []marked{
		{htmlType, `<input type="hidden" name="sectok" value="«T»"><a href="?do=logout&amp;sectok=«T»">x</a>`},
		{htmlType, `<script>M.cfg = {"sesskey":"«abcDEFghij»"}</script><a href="?sesskey=«abcDEFghij»">x</a>`},
		{form, "form_key=«T»&_wpnonce=«0123456789»&_ajax_nonce=«6c0a67e1f2»"},
		{form, "Jenkins-Crumb=«T»&form_token=«T»&wpEditToken=«T»&_xsrf=«T»&_authenticator=«T»&sessid=«T»"},
		{form, "__csrf_magic=«T»&formhash=«8a52b21d»&my_post_key=«T»&woocommerce-login-nonce=«6c0a67e1f2»"},
		{jsonType, `{"crumb":"«T»","crumbRequestField":"Jenkins-Crumb","X-WP-Nonce":"«6c0a67e1f2»"}`},
		{jsonType, `{"crumb":"step2of3","breadcrumb":"` + token + `","authenticator":"oauth2"}`},
		{jsonType, `{"formKey":"approvalForm"}`},
		{scriptType, `a = {crumb: "step2of3", sectok: "sectok", authenticator: "oauth2"}`},
	} {
		m.check(t, redact.Options{})
	}
}
