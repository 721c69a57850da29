package jsonwalk

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny(),
		rapid.StringOf(rapid.RuneFrom([]rune(`"\[]{},:u`))).AsAny(),
	}
	if depth > 0 {
		inner := values(depth - 1)
		choices = append(choices, rapid.SliceOfN(inner, 0, 4).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 4).AsAny())
	}
	return rapid.OneOf(choices...)
}

func rebuild(t *rapid.T, value []byte) (rebuilt any) {
	switch value[0] {
	case '[':
		list := []any{}
		for element := range Elements(value) {
			list = append(list, rebuild(t, element))
		}
		return list
	case '{':
		object := map[string]any{}
		for key, member := range Members(value) {
			object[rebuild(t, key).(string)] = rebuild(t, member)
		}
		return object
	case '"':
		text, err := Text(value)
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(AppendString(nil, string(text)), &rebuilt); err != nil {
			t.Fatal(err)
		}
	default:
		if err := json.Unmarshal(value, &rebuilt); err != nil {
			t.Fatal(err)
		}
	}
	return rebuilt
}

func TestAgreesWithEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, _ := json.MarshalIndent(values(3).Draw(t, "value"), "", rapid.SampledFrom([]string{"", "\t"}).Draw(t, "indent"))
		var want any
		if err := errors.Join(Check(text), json.Unmarshal(text, &want)); err != nil {
			t.Fatal(err)
		}
		if got := rebuild(t, text); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %v", text, got)
		}
	})
}

func TestCheck(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, want := range map[string]error{
		nested(MaxDepth): nil, nested(MaxDepth + 1): ErrTooDeep, `"` + nested(2*MaxDepth) + `"`: nil,
		"": ErrInvalid, "[1,]": ErrInvalid, "\"\xff\"": ErrInvalid,
	} {
		if err := Check([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%.20q: %v, want %v", text, err, want)
		}
	}
}

func TestSurrogates(t *testing.T) {
	for text, want := range map[string]string{
		`"\ud83d\ude00"`: "😀", `"\\ud83d"`: `\ud83d`, `"\ud83d"`: "", `"\ude00\ud83d"`: "", `"\ud83d\ude00\ud83dx"`: "",
	} {
		if got, err := Text([]byte(text)); string(got) != want || errors.Is(err, ErrLoneSurrogate) != (want == "") {
			t.Errorf("%s: %q, %v", text, got, err)
		}
	}
}
