package ingest

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestThePlainPathReadsAsTheGeneralOneDoes(t *testing.T) {
	pieces := []string{",", ",", "\t", "\n", "\n", "\r\n", "\r", `"`, `\N`, " ", "!", "#", "-", "é", "abc", "12345678", "\x00"}
	random := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		var text strings.Builder
		for range random.IntN(60) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		opts := CSVOptions{Separator: pieces[random.IntN(3)], LineEnd: []string{"", "\n"}[random.IntN(2)], Enclosure: byte(random.IntN(2)) * '"', TrimQuotes: random.IntN(4) == 0}
		quick, general := NewCSVReader(strings.NewReader(text.String()), opts), NewCSVReader(strings.NewReader(text.String()), opts)
		general.plain = false
		for {
			got, gotErr := quick.Next()
			want, wantErr := general.Next()
			if fmt.Sprintf("%#v %v", got, gotErr) != fmt.Sprintf("%#v %v", want, wantErr) {
				t.Fatalf("%q with %+v: got %#v, %v; want %#v, %v", text.String(), opts, got, gotErr, want, wantErr)
			} else if errors.Is(gotErr, io.EOF) || errors.Is(gotErr, ErrTruncated) {
				break
			}
		}
	}
}
