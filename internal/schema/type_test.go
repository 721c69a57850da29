package schema

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

func mustParse(t testing.TB, text string) Type {
	t.Helper()
	typ, err := ParseType(text)
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{
		"bool": "BOOLEAN", "int(11)": "INT", "Integer": "INT", "double  precision": "DOUBLE", "text": "STRING",
		"decimal": "DECIMAL(38,9)", "numeric(5)": "DECIMAL(5,0)", "DECIMAL ( 10 , 2 )": "DECIMAL(10,2)",
		"varchar": "VARCHAR(65533)", "char": "CHAR(1)", "longblob": "BLOB", "datetime": "DATETIME(6)",
		"timestamp(0)": "TIMESTAMP(0)", "vector(784)": "VECTOR(784)", "array< array <varchar(3)> >": "ARRAY<ARRAY<VARCHAR(3)>>",
	} {
		got := mustParse(t, text)
		if got.String() != want || !reflect.DeepEqual(mustParse(t, want), got) {
			t.Errorf("%s became %v, want %s", text, got, want)
		}
	}
}

func TestParseTypeRefusesByName(t *testing.T) {
	for text, named := range map[string]string{
		"largeint": "LARGEINT", "map<int,int>": "MAP", "int unsigned": "INT UNSIGNED", "int(4) unsigned": "UNSIGNED",
		"time": "TIME", "vector": "dimension", "vector(16384)": "dimension", "decimal(39,0)": "precision",
		"decimal(4,5)": "scale", "datetime(7)": "precision", "float(7,2)": "FLOAT(7,2)", "array": "ARRAY<INT>",
		"array<blob>": "ARRAY<BLOB>", "array<int": "ARRAY<INT", "char(": "CHAR(",
		strings.Repeat("array<", 10) + "int" + strings.Repeat(">", 10): "9 deep",
	} {
		if _, err := ParseType(text); !errors.Is(err, ErrUnsupportedType) || !strings.Contains(err.Error(), named) {
			t.Errorf("%s: %v, want mention of %s", text, err, named)
		}
	}
}

func TestValidate(t *testing.T) {
	id := Column{Name: "id", Type: Type{Kind: Int}}
	for _, name := range []string{"ID", "", "a.b", "a`b", " a", "a\n", "__Offset", "_distance", "\xff", strings.Repeat("x", 257)} {
		if err := (Schema{id, {Name: name, Type: id.Type}}).Validate(); !errors.Is(err, ErrInvalidSchema) {
			t.Errorf("%q: %v", name, err)
		}
	}
	if err := (Schema{id, {Name: "größe in cm", Type: id.Type}}).Validate(); err != nil {
		t.Error(err)
	}
	if (Schema{}).Validate() == nil || (Schema{{Name: "untyped"}}).Validate() == nil {
		t.Error("an empty schema or a column without a type passed")
	}
}

func TestBlobIsMarkedForLance(t *testing.T) {
	field := Schema{{Name: "image", Type: Type{Kind: Blob}}}.Arrow().Field(0)
	if mark, _ := field.Metadata.GetValue("lance-encoding:blob"); mark != "true" || field.Type.Name() != "large_binary" {
		t.Errorf("got %v", field)
	}
}
