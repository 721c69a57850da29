package s3server

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	algorithm       = "AWS4-HMAC-SHA256"
	unsignedPayload = "UNSIGNED-PAYLOAD"
	timeLayout      = "20060102T150405Z"
	maxClockSkew    = 15 * time.Minute
	maxURLLifetime  = 7 * 24 * time.Hour
)

// A claim is what a request says about its own signature.
type claim struct {
	credential, signedHeaders, signature, time, payload string
	// lifetime is zero unless the signature is in the URL.
	lifetime time.Duration
}

// A signer checks the chain of signatures in one request: first the headers,
// then each chunk of the body.
type signer struct {
	key         []byte
	time, scope string
	payload     string
	previous    string
}

func authenticate(r *http.Request, query url.Values, credentials Credentials, now time.Time) (*signer, error) {
	c, err := readClaim(r, query)
	if err != nil {
		return nil, err
	}
	if err := c.checkTime(now); err != nil {
		return nil, err
	}
	fields := strings.Split(c.credential, "/")
	if len(fields) < 5 {
		return nil, malformedAuthorization("the credential has no scope")
	}
	accessKey, scope := strings.Join(fields[:len(fields)-4], "/"), fields[len(fields)-4:]
	if !hmac.Equal([]byte(accessKey), []byte(credentials.AccessKey)) {
		return nil, errAccessKey
	}
	region := credentials.Region
	if r.Method == http.MethodGet && query.Has("location") {
		region = scope[1] // the client is asking which region to use
	}
	if want := []string{c.time[:8], region, "s3", "aws4_request"}; !slices.Equal(scope, want) {
		return nil, malformedAuthorization("the scope must be " + strings.Join(want, "/"))
	}
	canonical, err := canonicalRequest(r, query, c)
	if err != nil {
		return nil, err
	}
	s := &signer{key: []byte("AWS4" + credentials.SecretKey), time: c.time, scope: strings.Join(scope, "/"), payload: c.payload}
	for _, field := range scope {
		s.key = mac(s.key, field)
	}
	return s, s.verify(c.signature, algorithm, hashHex(canonical))
}

func readClaim(r *http.Request, query url.Values) (claim, error) {
	if query.Get("X-Amz-Algorithm") == algorithm {
		seconds, err := strconv.ParseInt(query.Get("X-Amz-Expires"), 10, 32)
		lifetime := time.Duration(seconds) * time.Second
		if err != nil || lifetime <= 0 || lifetime > maxURLLifetime {
			return claim{}, malformedAuthorization("X-Amz-Expires must be from 1 to 604800")
		}
		return claim{
			credential: query.Get("X-Amz-Credential"), signedHeaders: query.Get("X-Amz-SignedHeaders"),
			signature: query.Get("X-Amz-Signature"), time: query.Get("X-Amz-Date"),
			payload: unsignedPayload, lifetime: lifetime,
		}, nil
	}
	fields, ok := strings.CutPrefix(r.Header.Get("Authorization"), algorithm+" ")
	if !ok {
		return claim{}, errUnsigned
	}
	c := claim{time: r.Header.Get("X-Amz-Date"), payload: r.Header.Get("X-Amz-Content-Sha256")}
	if c.payload == "" {
		return claim{}, malformedAuthorization("x-amz-content-sha256 is missing")
	}
	for field := range strings.SplitSeq(fields, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "Credential":
			c.credential = value
		case "SignedHeaders":
			c.signedHeaders = value
		case "Signature":
			c.signature = value
		}
	}
	return c, nil
}

func (c claim) checkTime(now time.Time) error {
	signed, err := time.Parse(timeLayout, c.time)
	if err != nil {
		return malformedAuthorization("x-amz-date is missing or not a time")
	}
	switch age := now.Sub(signed); {
	case age < -maxClockSkew, c.lifetime == 0 && age > maxClockSkew:
		return errSkewed
	case c.lifetime != 0 && age > c.lifetime:
		return errExpired
	}
	return nil
}

func canonicalRequest(r *http.Request, query url.Values, c claim) (string, error) {
	signed := strings.Split(c.signedHeaders, ";")
	if !slices.Contains(signed, "host") {
		return "", malformedAuthorization("the host header is not signed")
	}
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Amz-") && !slices.Contains(signed, strings.ToLower(name)) {
			return "", malformedAuthorization("the header " + name + " is not signed")
		}
	}
	lines := []string{r.Method, escapePath(r.URL.Path), canonicalQuery(query)}
	for _, name := range signed {
		lines = append(lines, name+":"+canonicalHeader(r, name))
	}
	return strings.Join(append(lines, "", c.signedHeaders, c.payload), "\n"), nil
}

func canonicalHeader(r *http.Request, name string) string {
	switch name { // net/http moves these two out of the header map
	case "host":
		return r.Host
	case "transfer-encoding":
		return strings.Join(r.TransferEncoding, ",")
	}
	return strings.Join(strings.Fields(strings.Join(r.Header.Values(name), ",")), " ")
}

func canonicalQuery(query url.Values) string {
	var pairs [][2]string
	for name, values := range query {
		if name == "X-Amz-Signature" {
			continue
		}
		for _, value := range values {
			pairs = append(pairs, [2]string{escape(name), escape(value)})
		}
	}
	slices.SortFunc(pairs, func(a, b [2]string) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	parts := make([]string, len(pairs))
	for i, pair := range pairs {
		parts[i] = pair[0] + "=" + pair[1]
	}
	return strings.Join(parts, "&")
}

// escape percent-encodes every byte but the unreserved ones of RFC 3986.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func escapePath(path string) string { return strings.ReplaceAll(escape(path), "%2F", "/") }

func (s *signer) verify(signature, kind string, lines ...string) error {
	text := kind + "\n" + s.time + "\n" + s.scope + "\n" + strings.Join(lines, "\n")
	if !hmac.Equal([]byte(signature), hex.AppendEncode(nil, mac(s.key, text))) {
		return errSignature
	}
	s.previous = signature
	return nil
}

func (s *signer) verifyChunk(signature string, sum []byte) error {
	return s.verify(signature, algorithm+"-PAYLOAD", s.previous, hashHex(""), hex.EncodeToString(sum))
}

func (s *signer) verifyTrailer(signature, trailer string) error {
	return s.verify(signature, algorithm+"-TRAILER", s.previous, hashHex(trailer))
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

func hashHex(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
