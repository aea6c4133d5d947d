package proxy

import (
	_ "embed"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

//go:embed preload.cjs
var preload string

// Environment returns env with the variables that send the HTTP and HTTPS calls
// of Go, Python, curl, Java and Node through the proxy at addr. It writes Node's
// preload into dir. Go still calls loopback addresses directly.
func Environment(dir string, env []string, addr netip.AddrPort) ([]string, error) {
	env = slices.Clone(env)
	url := "http://" + addr.String()
	for name, value := range map[string]string{"http_proxy": url, "https_proxy": url, "no_proxy": ""} {
		env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	host := addr.Addr().String()
	port := strconv.Itoa(int(addr.Port()))
	env = appendOption(env, "JAVA_TOOL_OPTIONS", fmt.Sprintf(
		"-Dhttp.proxyHost=%s -Dhttp.proxyPort=%s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s -Dhttp.nonProxyHosts=",
		host, port))

	path := filepath.Join(dir, "preload.cjs")
	script := strings.NewReplacer("PROXY_HOST", strconv.Quote(host), "PROXY_PORT", port).Replace(preload)
	if err := writePublic(path, []byte(script)); err != nil {
		return nil, fmt.Errorf("write the preload for Node: %w", err)
	}
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path)
	return appendOption(env, "NODE_OPTIONS", `--require "`+escaped+`"`), nil
}
