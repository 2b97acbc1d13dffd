package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const (
	metadataAddresses = "169.254.169.254/32 169.254.169.253/32 169.254.170.0/24 169.254.0.23/32 " +
		"100.100.100.200/32 168.63.129.16/32 192.0.0.192/32 fd00:ec2::/32 fd20:ce::254/128"
	metadataNames = "metadata|metadata.google.internal|metadata.goog|metadata.tencentyun.com|" +
		"instance-data|instance-data.*.internal|169.254.169.254.*|169-254-169-254.*"
	// Besides what netip knows: "this network", carrier NAT, protocol and benchmark ranges, and reserved ones.
	privateAddresses = "0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 fec0::/10 64:ff9b:1::/48 2001::/32"
	// Real hosts of this machine's network have these addresses, so no proxy can claim them.
	localAddresses = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 " +
		"::/127 fc00::/7 fe80::/10"
	privateNames = "*.localhost|*.local|*.internal|*.lan|*.localdomain|*.home.arpa"
)

func inRanges(prefixes string, address netip.Addr) bool {
	return slices.ContainsFunc(strings.Fields(prefixes),
		func(p string) bool { return netip.MustParsePrefix(p).Contains(address) })
}

// ParseFakeIPRange reads an entry of security.fake_ip_ranges. Like Hermes, it refuses one that covers local hosts.
func ParseFakeIPRange(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	if address, err := netip.ParseAddr(text); err == nil {
		text += "/" + strconv.Itoa(address.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not a range such as 198.18.0.0/15", text)
	}
	for local := range strings.FieldsSeq(localAddresses) {
		if prefix.Overlaps(netip.MustParsePrefix(local)) {
			return netip.Prefix{}, fmt.Errorf("%s overlaps %s, which stays blocked", text, local)
		}
	}
	return prefix, nil
}

// Address judges a connection to an address.
func (p *Policy) Address(address netip.Addr) Verdict {
	j, _ := p.begin("")
	j.address(address)
	return j.verdict()
}

// Host judges a connection to a host by its name alone. A name that passes must still be resolved.
func (p *Policy) Host(host string) Verdict {
	j, _ := p.begin("")
	j.host(hostOf("//" + host))
	return j.verdict()
}

func (j *judge) address(address netip.Addr) {
	address = address.WithZone("").Unmap()
	// Several kinds of IPv6 address carry an IPv4 one.
	if bytes := address.As16(); inRanges("64:ff9b::/96 ::/96 ::ffff:0:0:0/96", address) && !address.IsLoopback() {
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	} else if inRanges("2002::/16", address) {
		address = netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	switch {
	// Clouds put further services at other link-local addresses.
	case inRanges(metadataAddresses, address), address.Is4() && address.IsLinkLocalUnicast():
		j.report("metadata", address.String())
	case j.AllowPrivate:
	case slices.ContainsFunc(j.FakeIPRanges, func(fake netip.Prefix) bool { return fake.Contains(address) }):
	case !address.IsGlobalUnicast() || address.IsPrivate() || inRanges(privateAddresses, address):
		j.report("private-address", address.String())
	}
}

// host judges a host, and reports whether it is a name that could be resolved.
func (j *judge) host(host string) (isName bool) {
	if address, ok := parseAddress(host); ok {
		j.address(address)
		return false
	}
	if matches(metadataNames, host) {
		j.report("metadata", host)
	} else if !j.AllowPrivate && (matches(privateNames, host) || !strings.Contains(host, ".")) {
		j.report("private-address", host)
	}
	return true
}

// authorityOf finds the host and the port in a URL as browsers do, which forgive far more than net/url.
func authorityOf(address string) string {
	scheme, rest, ok := strings.Cut(address, ":")
	if ok && (matches("http|https", strings.ToLower(scheme)) || strings.HasPrefix(rest, "//")) {
		address = rest
	}
	address = strings.TrimLeft(address, `/\`)
	address = address[:strings.IndexAny(address+"/", `/\?#`)]
	return address[strings.LastIndex(address, "@")+1:]
}

// hostOf gives the host of a URL in one spelling.
func hostOf(address string) string {
	host := authorityOf(address)
	if bracketed, ok := strings.CutPrefix(host, "["); ok {
		host, _, _ = strings.Cut(bracketed, "]")
	} else if strings.Count(host, ":") == 1 {
		host, _, _ = strings.Cut(host, ":")
	}
	if decoded, err := url.PathUnescape(host); err == nil {
		host = decoded
	}
	// Browsers take an ideographic full stop for a dot, and drop soft hyphens and zero-width spaces.
	host = strings.NewReplacer("。", ".", "\u00ad", "", "\u200b", "").Replace(strings.ToLower(norm.NFKC.String(host)))
	return strings.TrimRight(host, ".")
}

// parseAddress also reads the octal, hex and shortened forms of IPv4.
func parseAddress(host string) (netip.Addr, bool) {
	if address, err := netip.ParseAddr(host); err == nil {
		return address, true
	}
	var value uint64
	parts := strings.Split(host, ".")
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 0, 64)
		if err != nil || len(parts) > 4 {
			return netip.Addr{}, false
		}
		if i < len(parts)-1 {
			n <<= 24 - 8*i
		}
		value |= n
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)}), true
}

// checkMetadata judges an argument of a command that may be an address. Commands may reach private ones.
func (j *judge) checkMetadata(address string) {
	open := Policy{AllowPrivate: true}
	if host := hostOf(address); (host != "metadata" || strings.Contains(address, "/")) && open.Host(host).Rule == "metadata" {
		j.report("metadata", host)
	}
	j.checkPage(address)
}

// checkPage keeps the agent from herma's page, also where it may reach the rest of this machine.
func (j *judge) checkPage(address string) {
	if j.Page == nil || !strings.Contains(address, ":") {
		return
	}
	host, port := endpointOf(address)
	if port != 0 && slices.ContainsFunc(j.Page(), func(page string) bool {
		pageHost, pagePort := endpointOf(page)
		return host == pageHost && port == pagePort
	}) {
		j.report("guard-tamper", address+" is herma's own page")
	}
}

// endpointOf finds the host and the port of an address. Each name of this machine's loopback is localhost.
func endpointOf(address string) (host string, port int) {
	host = hostOf(address)
	if ip, isIP := parseAddress(host); isIP && (ip.Unmap().IsLoopback() || ip.IsUnspecified()) || matches("*.localhost", host) {
		host = "localhost"
	}
	scheme, _, _ := strings.Cut(strings.ToLower(address), ":")
	given := (&url.URL{Host: authorityOf(address)}).Port()
	port, _ = strconv.Atoi(cmp.Or(given, map[string]string{"http": "80", "https": "443"}[scheme]))
	return host, port
}

// url judges an address that a web or media tool is to fetch.
func (j *judge) url(address string) {
	address = strings.TrimFunc(strings.NewReplacer("\t", "", "\n", "", "\r", "").Replace(address),
		func(r rune) bool { return r <= ' ' })
	scheme, rest, hasScheme := strings.Cut(strings.ToLower(address), ":")
	port, _, _ := strings.Cut(rest, "/")
	_, notPort := strconv.Atoi(port)
	hasScheme = hasScheme && notPort != nil && !strings.ContainsAny(scheme, "/[") // the colon may be a port's, or in IPv6
	if hasScheme && !matches("http|https", scheme) {
		j.report("url-scheme", scheme+":")
		return
	}
	j.checkPage(address)
	defer j.restoreSite(j.site)
	// Some clients take a backslash for part of the user's name, so both readings count.
	for _, host := range slices.Compact([]string{hostOf(address), hostOf(strings.ReplaceAll(address, `\`, "x"))}) {
		j.site.host = host
		if j.host(host) && j.LookUp != nil && j.verdict().Level != Block {
			for _, resolved := range j.LookUp(host) {
				j.address(resolved)
			}
		}
	}
}
