package ingest

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there are no zone files
)

// ParseZone reads a zone's name, such as Europe/Paris, or an offset, such as +08:00.
func ParseZone(text string) (*time.Location, error) {
	if at, err := time.Parse("-07:00", text); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(text, offset), nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%.64q is not a time zone like Europe/Paris or +08:00", text)
	}
	return zone, nil
}

var (
	allHex           = regexp.MustCompile(`^\\[xX]([[:xdigit:]]{2})+$`)
	delimiterEscape  = regexp.MustCompile(`\\([tnr\\]|[xX][[:xdigit:]]{2})`)
	delimiterLetters = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r", `\\`, `\`)
)

// ParseDelimiter reads the escapes \t, \n, \r, \\ and \x01 in a separator or
// line end. As in Doris, a whole text like \x0102 is several bytes.
func ParseDelimiter(text string) string {
	unescape := func(escape string) string {
		if raw, err := hex.DecodeString(escape[2:]); err == nil && len(raw) > 0 {
			return string(raw)
		}
		return delimiterLetters.Replace(escape)
	}
	if allHex.MatchString(text) {
		return unescape(text)
	}
	return delimiterEscape.ReplaceAllStringFunc(text, unescape)
}
