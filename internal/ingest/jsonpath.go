package ingest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/pennondb/pennon/internal/jsonwalk"
)

// Path leads into a JSON value. The empty Path is the value itself.
type Path []step

// step is a key or, if index is not negative, a position in an array.
type step struct {
	key   string
	index int
}

var stepPattern = regexp.MustCompile(`^(?:\."([^"]*)"|\.([^.\[\]*"]+)|\.?\[(\d{1,9})\]|\['([^']*)'\])`)

// ParsePath reads a path such as $.user."first name" or $.tags[0].
func ParsePath(text string) (Path, error) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), "$")
	var path Path
	for ok && rest != "" && rest != "." {
		match := stepPattern.FindStringSubmatch(rest)
		if ok = match != nil; !ok {
			break
		}
		index, err := strconv.Atoi(match[3])
		if err != nil {
			index = -1
		}
		path, rest = append(path, step{key: match[1] + match[2] + match[4], index: index}), rest[len(match[0]):]
	}
	if !ok {
		return nil, fmt.Errorf("%.80q is not a JSON path of keys and indexes, like $.a.b[0]", text)
	}
	return path, nil
}

// find returns the value at the path, or nil.
func (p Path) find(value []byte) []byte {
	for _, s := range p {
		if value = s.find(value); value == nil {
			return nil
		}
	}
	return value
}

func (s step) find(value []byte) []byte {
	switch {
	case s.index < 0 && value[0] == '{':
		for key, member := range jsonwalk.Members(value) {
			if name, err := jsonwalk.Text(key); err == nil && string(name) == s.key {
				return member
			}
		}
	case s.index >= 0 && value[0] == '[':
		for element := range jsonwalk.Elements(value) {
			if s.index--; s.index < 0 {
				return element
			}
		}
	}
	return nil
}
