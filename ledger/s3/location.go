package s3

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// location is a store's URL, completed from the environment.
type location struct {
	bucket    string
	prefix    string // empty, or ending in "/"
	query     string // as the URL had it
	server    *url.URL
	region    string
	erasure   erasureMode
	anonymous bool
}

// erasureMode is the URL's parameter erasure.
type erasureMode string

const (
	erasureChecked erasureMode = ""       // the bucket must show that a delete is final
	erasureAssumed erasureMode = "assume" // the user asserts it, where the bucket cannot show it
	erasureOff     erasureMode = "off"    // the store may keep everything, and nothing is erased from it
)

// parseLocation quotes nothing of a URL that it cannot parse, since that may hold a secret.
func parseLocation(text string) (location, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "s3" || u.Host == "" || u.Fragment != "":
		return location{}, errors.New("an S3 URL has the form s3://bucket/prefix")
	case u.User != nil || strings.Contains(u.Path, "@") && u.Port() != "":
		return location{}, errors.New("an S3 URL takes no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case s3utils.CheckValidBucketNameStrict(u.Host) != nil:
		return location{}, errors.New("an S3 URL has the form s3://bucket/prefix, and that is not a bucket's name; " +
			"to name a server, add ?endpoint=URL")
	}
	l := location{bucket: u.Host, query: u.RawQuery}
	if path := strings.Trim(u.Path, "/"); path != "" {
		if !fs.ValidPath(path) || path == "." {
			return location{}, errors.New(`an S3 prefix cannot have an empty part, "." or ".."`)
		}
		l.prefix = path + "/"
	}
	err = l.readParameters()
	return l, err
}

func (l *location) readParameters() error {
	query, err := url.ParseQuery(l.query)
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	endpoint := cmp.Or(take("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"),
		"https://s3.amazonaws.com")
	l.region = cmp.Or(take("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	l.erasure = erasureMode(take("erasure"))
	anonymous := cmp.Or(take("anonymous"), "false")
	if err != nil || len(query) > 0 {
		return errors.New("an S3 URL takes only the parameters endpoint, region, erasure and anonymous")
	}
	if l.erasure != erasureChecked && l.erasure != erasureAssumed && l.erasure != erasureOff {
		return errors.New("an S3 URL's parameter erasure is off or assume")
	}
	if l.anonymous, err = strconv.ParseBool(anonymous); err != nil {
		return errors.New("an S3 URL's parameter anonymous is true or false")
	}
	server, err := url.Parse(endpoint)
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.User != nil ||
		strings.Trim(server.Path, "/") != "" {
		return errors.New("an S3 endpoint has the form https://host:port")
	}
	if server.RawQuery != "" {
		// The parameter after the second "?" would be silently ignored.
		return errors.New("an S3 endpoint has the form https://host:port; join a URL's parameters with &, not ?")
	}
	l.server = server
	return nil
}

func (l *location) String() string {
	u := url.URL{Scheme: "s3", Host: l.bucket, Path: strings.TrimSuffix(l.prefix, "/"), RawQuery: l.query}
	return u.String()
}
