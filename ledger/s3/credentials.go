package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// keySource is the one place that a store's keys come from.
type keySource struct {
	name     string // completes "the keys come from"
	provider credentials.Provider
	remote   bool // it asks a server, so a failure may be temporary
}

var errNoCredentials = errors.New("there are no credentials for S3\n" +
	"hint: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, choose a profile with AWS_PROFILE, or give the ECS task or " +
	"EKS pod a role; EC2 instance metadata is not asked. " +
	"To read a public bucket, add anonymous=true to the URL's parameters")

// findKeySource returns the first source that is configured, in the order of the AWS SDK for Go. It contacts none.
//
// The library's own chain is not used, because it skips a source that fails, and ends in anonymous requests.
func findKeySource(region string) (*keySource, error) {
	for _, find := range []func() (*keySource, error){
		environmentKeys,
		func() (*keySource, error) { return webIdentityKeys(region) },
		profileKeys,
		containerKeys,
	} {
		if source, err := find(); source != nil || err != nil {
			return source, err
		}
	}
	return nil, errNoCredentials
}

func environmentKeys() (*keySource, error) {
	provider := &credentials.EnvAWS{}
	keys, err := provider.RetrieveWithCredContext(nil)
	switch {
	case err != nil, keys.AccessKeyID == "" && keys.SecretAccessKey == "":
		return nil, err
	case keys.AccessKeyID == "" || keys.SecretAccessKey == "":
		return nil, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set: set both or neither")
	}
	return &keySource{name: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", provider: provider}, nil
}

// webIdentityKeys is how EKS gives a role to a service account.
func webIdentityKeys(region string) (*keySource, error) {
	tokenFile := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")
	role := os.Getenv("AWS_ROLE_ARN")
	if tokenFile == "" {
		return nil, nil
	}
	if role == "" {
		return nil, errors.New("AWS_WEB_IDENTITY_TOKEN_FILE is set without AWS_ROLE_ARN: set both or neither")
	}
	provider := &credentials.IAM{
		Client:   loginClient(http.ProxyFromEnvironment),
		Endpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL")),
		Region:   region,
	}
	// With these set, the provider cannot fall back on instance metadata, even if the environment changes.
	provider.EKSIdentity.TokenFile = tokenFile
	provider.EKSIdentity.RoleARN = role
	return &keySource{name: "AWS_WEB_IDENTITY_TOKEN_FILE and the role " + role, provider: provider, remote: true}, nil
}

// profileKeys is a profile of the shared files that has keys, a credential_process or a single sign-on.
func profileKeys() (*keySource, error) {
	chosen := os.Getenv("AWS_PROFILE")
	name := cmp.Or(chosen, "default")
	settings, found, err := profileSettings(name)
	has := func(names ...string) bool {
		return slices.ContainsFunc(settings, func(setting string) bool { return slices.Contains(names, setting) })
	}
	switch {
	case err != nil:
		return nil, err
	case !found && chosen != "":
		return nil, fmt.Errorf("AWS_PROFILE is %q, and the shared AWS files have no such profile", name)
	case has("aws_access_key_id", "aws_secret_access_key", "credential_process", "sso_session", "sso_start_url"):
		return &keySource{name: fmt.Sprintf("the AWS profile %q", name), provider: &credentials.FileAWSCredentials{}}, nil
	case has("role_arn"):
		// Falling through to the next source would use an identity that the user did not choose.
		return nil, fmt.Errorf("the AWS profile %q has a role_arn, which is not supported\n"+
			"hint: use a profile with credential_process = aws configure export-credentials --profile %s", name, name)
	}
	return nil, nil
}

// profileSettings returns the names of a profile's settings. As in the SDKs, a file that cannot be read is absent.
func profileSettings(profile string) (names []string, found bool, err error) {
	for _, file := range []struct {
		variable, name string
		sections       []string
	}{
		{"AWS_CONFIG_FILE", "config", []string{"profile " + profile, "default"}},
		{"AWS_SHARED_CREDENTIALS_FILE", "credentials", []string{profile}},
	} {
		path := os.Getenv(file.variable)
		if home, err := os.UserHomeDir(); path == "" && err == nil {
			path = filepath.Join(home, ".aws", file.name)
		}
		text, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		parsed, err := ini.Load(text)
		if err != nil {
			// The parser's message quotes the line, which may be a secret key.
			return nil, false, fmt.Errorf("%s has a line that is neither [section] nor name = value", path)
		}
		for _, name := range file.sections {
			if parsed.HasSection(name) && strings.TrimPrefix(name, "profile ") == profile {
				names = append(names, parsed.Section(name).KeyStrings()...)
				found = true
			}
		}
	}
	return names, found, nil
}

// containerKeys is an ECS task's role, or EKS Pod Identity.
func containerKeys() (*keySource, error) {
	endpoint, variable, err := containerEndpoint()
	if endpoint == "" {
		return nil, err
	}
	// The agent is on this machine, so a proxy could not reach it, and must not see its token.
	provider := &credentials.IAM{Client: loginClient(nil), Endpoint: endpoint}
	// With this set, the provider cannot fall back on instance metadata, even if the environment changes.
	provider.Container.CredentialsFullURI = endpoint
	return &keySource{name: "the container's role at " + variable, provider: provider, remote: true}, nil
}

// containerEndpoint returns the URL that hands out a container's keys and the variable that names it, if there is one.
func containerEndpoint() (endpoint, variable string, err error) {
	const relative, full = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"
	if path := os.Getenv(relative); path != "" {
		if !strings.HasPrefix(path, "/") {
			return "", "", errors.New(relative + " must begin with /")
		}
		return credentials.DefaultECSRoleEndpoint + path, relative, nil
	}
	endpoint = os.Getenv(full)
	if endpoint == "" {
		return "", "", nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "https" && (u.Scheme != "http" || !isContainerAgent(u.Hostname())) {
		return "", "", errors.New(full + " must be an https URL, or an http URL of loopback or of the ECS or EKS agent")
	}
	return endpoint, full, nil
}

// isContainerAgent reports whether the SDKs let keys travel from host without TLS.
func isContainerAgent(host string) bool {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return host == "localhost"
	}
	return addr.IsLoopback() || slices.Contains([]string{"169.254.170.2", "169.254.170.23", "fd00:ec2::23"}, addr.String())
}

// loginClient follows no redirect, which would carry a token to another address.
func loginClient(proxy func(*http.Request) (*url.URL, error)) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{Proxy: proxy, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
