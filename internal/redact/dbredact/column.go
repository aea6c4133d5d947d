package dbredact

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
)

// A Column is where a value is stored, and what its names say about it. The zero value is for an unknown place.
type Column struct {
	table, name string
	class       class
}

// A class is what a column's names say that it holds. Each value has its say too: see [class.hides].
type class uint8

const (
	ordinary     class = iota
	password           // a password, its hash or salt, or a key, whatever it looks like
	token              // which may also be a currency, a word or a count
	code               // a short one-time code
	random             // a secret only if it looks generated
	session            // a session's state
	binaryState        // a session's state if it is not text
	settingName        // names the setting that its row holds
	settingValue       // a secret if the setting's name is
	unnamed            // a cell of a row whose columns are not known, which may be any of these
)

// Names are compared in lower case, with only their letters and digits.
var (
	passwordNames   = strings.Fields(`pass pwd pw salt rands pepper rolpassword`)
	passwordEndings = strings.Fields(`password passwd passphrase passwordhash passwdhash passhash pwhash pwdhash
		passworddigest salt secret secrets secrethash secretdata secretkey secretkeybase privatekey privkey signingkey
		encryptionkey apikey accesskey authkey masterkey licensekey otpseed otpkey mfaseed credentials ciphertext
		securitystamp securityanswer tokenlasteight`)
	codeNames   = strings.Fields(`otp totp pin cvv cvc cvv2`)
	codeEndings = strings.Fields(`passcode otpcode verificationcode verifycode resetcode recoverycode recoverycodes
		backupcode backupcodes activationcode authcode authorizationcode logincode securitycode mfacode twofactorcode
		devicecode`)
	tokenEndings = strings.Fields(`tokenhash tokendigest tokenvalue keyhash keydigest codehash codevalue scratchhash
		activationkey resetkey confirmationkey hashedvalidator validatorhash`)
	// contentWords start the names of digests that are no secrets.
	contentWords = strings.Fields(`content file image blob manifest body payload layer message commit config sha`)
	// qualifiers may stand before or after a secret's name, as in encrypted_otp_secret_iv.
	qualifiers = strings.Fields(`encrypted crypted hashed enc iv`)

	tokenTables = strings.Fields(`token tokens apikey apikeys accesskey accesskeys credential credentials secret secrets
		passwordreset passwordresets persistentlogins totpdevice emailconfirmation authorizationcode accessgrants
		rememberme`)
	tokenColumns  = strings.Fields(`key value code hash digest series data validator verifier`)
	sessionTables = strings.Fields(`session sessions sessionattributes sessionstore`)
	sessionKeys   = strings.Fields(`id sid key sessid`)
	sessionStates = strings.Fields(`sess session data payload attributebytes`)

	settingNames  = strings.Fields(`name key var setting settingkey settingname optionname metakey configkey property`)
	settingValues = strings.Fields(`value val settingvalue optionvalue metavalue configvalue`)
)

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			return r
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A'
		}
		return -1
	}, name)
}

func endsIn(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func startsWith(name string, starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(name, start) })
}

// SQLColumn returns a column of a table. Either name may be empty, and the table's may have a schema.
func SQLColumn(table, name string) Column {
	table = table[strings.LastIndexByte(table, '.')+1:]
	return Column{table: table, name: name, class: classes.of(table, name)}
}

// PositionalColumn returns a column that an INSERT gives only by its position. A value in it is hidden if it looks
// generated, and may then be fresh.
func PositionalColumn(table string) Column {
	c := SQLColumn(table, "")
	c.class = random
	return c
}

// UnnamedColumn returns a column of a table that is known only by its position. Its values are hidden, unless they
// have a form that a replay must read: a time, a UUID, a flag, an amount or a small number.
func UnnamedColumn(table string) Column {
	c := SQLColumn(table, "")
	c.class = unnamed
	return c
}

func classIn(table, name string) class {
	table = fold(table)
	folded := fold(name)
	isSessions := endsIn(table, sessionTables)
	switch {
	case isSessions && slices.Contains(sessionStates, folded), folded == "sessiondata", folded == "sessdata":
		return session
	case isSessions && slices.Contains(sessionKeys, folded):
		return random
	case table == "springsession" && folded == "sessionid":
		return token
	case endsIn(table, tokenTables) && slices.Contains(tokenColumns, folded):
		return token
	case slices.Contains(settingNames, folded):
		return settingName
	case slices.Contains(settingValues, folded):
		return settingValue
	}
	return classOfName(name)
}

// classOfName judges a name by itself. The short words count only as words: user_pass is a password, and bypass is not.
func classOfName(name string) class {
	start := strings.LastIndexAny(name, "_-. ") + 1
	if i := strings.LastIndexFunc(name, unicode.IsUpper); i > start && unicode.IsLower(rune(name[i-1])) {
		start = i
	}
	last := fold(name[start:])
	switch {
	case slices.Contains(passwordNames, last):
		return password
	case slices.Contains(codeNames, last):
		return code
	}
	return classOf(fold(name))
}

// classOf judges a folded name by itself.
func classOf(name string) class {
	switch {
	case name == "":
		return ordinary
	case slices.Contains(passwordNames, name), endsIn(name, passwordEndings):
		return password
	case slices.Contains(codeNames, name), endsIn(name, codeEndings):
		return code
	case strings.HasSuffix(name, "sessionid"):
		return random // many are only the id of a row
	case endsIn(name, tokenEndings), redact.IsSecretName(name), redact.IsFormTokenName(name):
		return token
	case strings.HasSuffix(name, "digest") && name != "digest" && !startsWith(name, contentWords):
		return random
	}
	for _, word := range qualifiers {
		if rest := strings.TrimSuffix(strings.TrimPrefix(name, word), word); rest != name {
			return classOf(rest)
		}
	}
	return ordinary
}

// hides reports whether a value in a column of this class is a secret.
func (c class) hides(text string) bool {
	const (
		shortestCode   = 4
		shortestNumber = 6
		shortestToken  = 8
		shortestState  = 20
	)
	switch c {
	case password:
		return !isFlag(text) && !isTime(text)
	case code:
		return len(text) >= shortestCode && !isFlag(text) && !isTime(text)
	case token:
		if strings.Trim(text, "0123456789.-") == "" {
			return len(text) >= shortestNumber && !strings.Contains(text, ".") && !isTime(text)
		}
		return len(text) >= shortestToken && !isTime(text) ||
			len(text) >= shortestNumber && strings.ContainsAny(text, "0123456789") && !isTime(text)
	case random:
		return isGenerated(text) && !isUUID(text)
	case session:
		return len(text) >= shortestState && !isTime(text) && !isUUID(text) || !utf8.ValidString(text)
	case unnamed:
		return !isFlag(text) && !isTime(text) && !isUUID(text) && !isPlainNumber(text, shortestCode)
	case binaryState:
		return !utf8.ValidString(text)
	}
	return false
}

var flags = strings.Fields(`t f true false 0 1 y n yes no on off null none {} []`)

func isFlag(text string) bool {
	return len(text) <= len("false") && slices.Contains(flags, strings.ToLower(text))
}

func isTime(text string) bool {
	notInTime := func(r rune) bool { return (r < '0' || r > ':') && !strings.ContainsRune("-+. TZ", r) }
	return len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-' && !strings.ContainsFunc(text, notInTime)
}

// isPlainNumber reports whether text is a short number, one with a fraction, or a Unix time in seconds or milliseconds.
func isPlainNumber(text string, tooLong int) bool {
	if strings.Trim(text, "0123456789.-") != "" {
		return false
	}
	isUnixTime := (len(text) == 10 || len(text) == 13) && text[0] == '1'
	return len(text) < tooLong || strings.Count(text, ".") == 1 || isUnixTime
}

func isUUID(text string) bool {
	return len(text) == 36 && text[8] == '-' && strings.Count(text, "-") == 4
}

// isGenerated reports whether text is long and random, and more than a number.
func isGenerated(text string) bool {
	const shortest = 16
	return len(text) >= shortest && strings.Trim(text, "0123456789") != "" &&
		(secret.LooksRandom(text) || !utf8.ValidString(text))
}
