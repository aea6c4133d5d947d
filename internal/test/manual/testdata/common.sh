# Functions for the pages' setup scripts. PAGE.sh creates the files that the page's commands assume, and writes
# any environment variables that they need as NAME=value lines in a file called "variables".

# history: eight runs of the pricing rule in audit.jsonl, the third of them for customer 42.
history() {
	sed '3s/"tier"/"id": 42, "tier"/' orders.jsonl | reprise run pricing.dvl --inputs - --audit-log audit.jsonl --journal audit.jsonl.attachments
}

# published: the pricing rule in registry.jsonl, signed by the two keys in keys.txt.
published() {
	reprise keygen pricing >keys.txt
	reprise keygen finance >>keys.txt
	reprise release propose pricing.dvl --author pricing --key pricing.key
	reprise release approve shop.pricing@1.0.0 --approver finance --key finance.key
	reprise release publish shop.pricing@1.0.0
}

# recorded: one request to my-app, as checkout.har and as the recording "checkout".
recorded() {
	cat >checkout.har <<-'END'
		{"log": {"version": "1.2", "creator": {"name": "manual", "version": "1"}, "entries": [{
		  "startedDateTime": "2026-01-02T03:04:05Z", "time": 1,
		  "request": {"method": "GET", "url": "http://shop.test/cart", "httpVersion": "HTTP/1.1",
		    "headers": [{"name": "Authorization", "value": "Bearer the-recorded-token"}]},
		  "response": {"status": 200, "httpVersion": "HTTP/1.1", "headers": [{"name": "Content-Type", "value": "application/json"}],
		    "content": {"mimeType": "application/json", "text": "{\"created_at\":\"2026-01-02T03:04:05Z\",\"tags\":[\"new\",\"gift\"],\"total\":1250}\n"}}}]}}
	END
	reprise import checkout.har --name checkout
}
