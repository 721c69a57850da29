package datafile

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/pennondb/pennon/internal/jsonwalk"
	"github.com/pennondb/pennon/internal/schema"
)

// shapes is a set of the kinds of value seen in a column.
type shapes uint16

const (
	booleans    shapes = 1 << iota
	integers           // that fit a BIGINT
	fractions          // that a DOUBLE gives back digit for digit
	floats             // in E notation, or not finite
	longNumbers        // that only a DECIMAL holds
	dates
	dateTimes
	timestamps
	lists // of scalars
	documents
	texts
)

// guess narrows down the type of a column. When in doubt it is STRING, which loses nothing.
type guess struct {
	seen               shapes
	wholeDigits, scale int
	// For lists: their elements, and their length, or -1 if it varies or an element is null.
	elements *guess
	length   int
}

// addText takes a CSV value. Decimal commas count only if told, or where a comma separates nothing.
func (g *guess) addText(text []byte, opts Options, commas bool) {
	text = bytes.TrimSpace(text)
	switch {
	case g.seen&texts != 0:
	case bytes.EqualFold(text, []byte("true")), bytes.EqualFold(text, []byte("false")):
		g.seen |= booleans
	case (text[0] == '[' || text[0] == '{') && jsonwalk.Check(text) == nil:
		g.addJSON(text, opts)
	case slices.Contains([]string{"NaN", "nan", "inf", "-inf", "Inf", "-Inf", "Infinity", "-Infinity"}, string(text)):
		g.seen |= floats
	case len(text) <= maxSpellingBytes && quantity.Match(plainSigns(text)):
		r := readNumber(nil, text)
		if opts.Decimal == "comma" || r[0] == nil && commas && opts.Decimal == "" {
			r[0] = r[1]
		} else if opts.Decimal == "" && commas && r[1] != nil && bytes.Contains(r[1], []byte(".")) {
			r[0] = r[1] // either reading fits the type of this one
		}
		g.addNumber(r[0])
	default:
		g.seen |= shapeOfString(text, opts)
	}
}

// quantity leaves out numbers that are more likely codes: 007, +4420, 10.0.100.200 and 555 123.
var quantity = regexp.MustCompile(`^-?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{2,3})+|[1-9]\d{0,2}(?:[. ']\d{3})+[.,]\d\d?)?(?:[.,]\d+)?(?:[eE][-+]?\d{1,3})?$`)

func (g *guess) addNumber(text []byte) {
	if text == nil {
		g.seen |= texts
		return
	}
	whole, fraction, hasPoint := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
	if bytes.ContainsAny(text, "eE") {
		if _, err := strconv.ParseFloat(string(text), 64); err != nil {
			g.seen |= texts
		}
		g.seen |= floats
		return
	}
	g.wholeDigits, g.scale = max(g.wholeDigits, len(whole)), max(g.scale, len(fraction))
	// Programs print a double in at most 17 digits, so more than that is some other number.
	const doubleDigits = 17
	significant := bytes.Trim(slices.Concat(whole, fraction), "0")
	switch _, err := strconv.ParseInt(string(text), 10, 64); {
	case err == nil:
		g.seen |= integers
	case hasPoint && len(significant) <= doubleDigits:
		g.seen |= fractions
	default:
		g.seen |= longNumbers
	}
}

func shapeOfString(text []byte, opts Options) shapes {
	if len(text) > maxSpellingBytes {
		return texts
	}
	r := readDate(string(text), opts.Dates == "dmy" || opts.Dates == "mdy")
	if text = r[0]; text == nil {
		text = r[1]
	}
	_, err := schema.Convert(schema.Column{Type: schema.Type{Kind: schema.DateTime, Precision: schema.MaxTimePrecision}}, text, time.UTC)
	switch clock := text[min(len(text), len(time.DateOnly)):]; {
	case err != nil:
		return texts
	case len(clock) == 0:
		return dates
	case bytes.ContainsAny(clock, "+-ZT"):
		return timestamps
	}
	return dateTimes
}

// addJSON takes a valid JSON value.
func (g *guess) addJSON(value []byte, opts Options) {
	switch value[0] {
	case 'n':
	case 't', 'f':
		g.seen |= booleans
	case '{':
		g.seen |= documents
	case '[':
		g.addList(value, opts)
	case '"':
		if text := value[1 : len(value)-1]; g.seen&texts == 0 && !slices.Contains(opts.Nulls, string(text)) {
			g.seen |= shapeOfString(text, opts)
		}
	default:
		g.addNumber(value)
	}
}

func (g *guess) addList(list []byte, opts Options) {
	first := g.elements == nil
	if first {
		g.elements = new(guess)
	}
	length, complete := 0, true
	for element := range jsonwalk.Elements(list) {
		switch length++; element[0] {
		case '[', '{':
			g.seen |= documents
		case '"':
			g.elements.seen |= texts
		default:
			complete = complete && !jsonwalk.IsNull(element)
			g.elements.addJSON(element, opts)
		}
	}
	if !complete || !first && length != g.length {
		length = -1
	}
	g.seen, g.length = g.seen|lists, length
}

func (g *guess) only(allowed shapes) bool { return g.seen != 0 && g.seen&^allowed == 0 }

func (g *guess) best() schema.Type {
	const doubleWholeDigits = 15
	switch {
	case g.only(booleans):
		return schema.Type{Kind: schema.Boolean}
	case g.only(integers):
		return schema.Type{Kind: schema.BigInt}
	case g.only(integers|fractions|floats) && g.wholeDigits <= doubleWholeDigits:
		return schema.Type{Kind: schema.Double}
	case g.only(integers|fractions|longNumbers) && g.wholeDigits+g.scale <= schema.MaxDecimalPrecision:
		return schema.Type{Kind: schema.Decimal, Precision: schema.MaxDecimalPrecision, Scale: g.scale}
	case g.only(dates):
		return schema.Type{Kind: schema.Date}
	case g.only(dates | dateTimes):
		return schema.Type{Kind: schema.DateTime, Precision: schema.MaxTimePrecision}
	case g.only(timestamps):
		return schema.Type{Kind: schema.Timestamp, Precision: schema.MaxTimePrecision}
	case g.only(lists):
		return g.bestList()
	case g.only(lists | documents):
		return schema.Type{Kind: schema.JSON}
	}
	return schema.Type{Kind: schema.String}
}

func (g *guess) bestList() schema.Type {
	element := g.elements.best()
	switch {
	case g.elements.only(integers|fractions|floats|longNumbers) && !g.elements.only(integers|longNumbers) &&
		g.length >= leastVectorLength && g.length <= schema.MaxVectorLength:
		return schema.Type{Kind: schema.Vector, Length: g.length}
	case element.Kind == schema.String && !g.elements.only(texts):
		return schema.Type{Kind: schema.JSON}
	}
	return schema.Type{Kind: schema.Array, Elem: &element}
}
