package statement

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pennondb/pennon/rpc"
)

// Properties is ("key"="value", ...).
type Properties struct {
	Pairs []struct {
		Key   Text `parser:"@String '='"`
		Value Text `parser:"@(String|Number|'true'|'false')"`
	} `parser:"'(' (@@ (',' @@)*)? ')'"`
}

// Apply gives each property to the setter of its key, and refuses other keys and repeats.
func (p *Properties) Apply(setters Setters) error {
	if p == nil {
		return nil
	}
	seen := map[string]bool{}
	for _, pair := range p.Pairs {
		if err := setters.Set(seen, string(pair.Key), string(pair.Value)); err != nil {
			return err
		}
	}
	return nil
}

// Setters has, by lower-case key, the function that takes a property's value.
type Setters map[string]func(value string) error

// Set applies one property, and records its key in seen.
func (s Setters) Set(seen map[string]bool, key, value string) error {
	key = strings.ToLower(key)
	set, known := s[key]
	switch {
	case !known:
		return rpc.Errorf(rpc.Invalid, "unknown property %.60q; the known ones are: %s", key, cmp.Or(strings.Join(slices.Sorted(maps.Keys(s)), ", "), "none"))
	case seen[key]:
		return rpc.Errorf(rpc.Invalid, "property %q is given twice", key)
	}
	seen[key] = true
	if err := set(value); err != nil {
		return rpc.Errorf(rpc.Invalid, "property %q cannot be %.60q: %v", key, value, err)
	}
	return nil
}

// Integer is a setter of a whole number within bounds.
func Integer[N int32 | int64](target *N, least, most N) func(string) error {
	return func(value string) error {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		*target = N(n)
		return nil
	}
}

// Boolean is a setter of true or false.
func Boolean(target *bool) func(string) error {
	return func(value string) (err error) {
		if *target, err = strconv.ParseBool(strings.ToLower(value)); err != nil {
			return errors.New("it must be true or false")
		}
		return nil
	}
}

// OneOf is a setter of one of some words, which it stores as they are spelled here.
func OneOf(target *string, choices ...string) func(string) error {
	return func(value string) error {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
		if i < 0 {
			return fmt.Errorf("it must be one of: %s", strings.Join(choices, ", "))
		}
		*target = choices[i]
		return nil
	}
}

// Verbatim is a setter of any text.
func Verbatim(target *string) func(string) error {
	return func(value string) error {
		*target = value
		return nil
	}
}
