package manifest

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

// Cleanup frees old version numbers, so a stalled writer can create a manifest
// that no later version descends from. Manifests do not name their parents, but
// every Lance writer copies the table config forward. So each commit from here
// leaves a receipt there, and looks for it in later versions.
const (
	receiptsKey    = "pennon.commits"
	receiptsFormat = "1"
	maxReceipts    = 16
)

// Receipt identifies one attempt to commit.
type Receipt struct{ Version, Nonce uint64 }

func checksum(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

// receipts parses "1 version:nonce ... checksum", oldest first.
func (f *File) receipts() (list []Receipt, readable bool) {
	text, present := f.Config[receiptsKey]
	words := strings.Split(text, " ")
	last := len(words) - 1
	if last < 1 || words[0] != receiptsFormat || words[last] != checksum(strings.Join(words[:last], " ")) {
		return nil, !present
	}
	for _, word := range words[1:last] {
		versionText, nonceText, _ := strings.Cut(word, ":")
		version, versionErr := strconv.ParseUint(versionText, 10, 64)
		nonce, nonceErr := strconv.ParseUint(nonceText, 16, 64)
		if versionErr != nil || nonceErr != nil {
			return nil, false
		}
		list = append(list, Receipt{version, nonce})
	}
	return list, true
}

// AddReceipt records r, dropping the oldest receipt if the list is full.
func (f *File) AddReceipt(r Receipt) {
	list, _ := f.receipts()
	list = append(list, r)
	text := receiptsFormat
	for _, r := range list[max(0, len(list)-maxReceipts):] {
		text += fmt.Sprintf(" %d:%x", r.Version, r.Nonce)
	}
	if f.Config == nil {
		f.Config = map[string]string{}
	}
	f.Config[receiptsKey] = text + " " + checksum(text)
}

// Descent says whether one version was built on another.
type Descent uint8

// The answers of DescendsFrom.
const (
	Unknown Descent = iota
	Descends
	Unrelated
)

// HasOwnReceipt reports whether the commit that made f left a receipt.
func (f *File) HasOwnReceipt() bool {
	list, _ := f.receipts()
	return len(list) > 0 && list[len(list)-1].Version == f.Version
}

// DescendsFrom tells whether f is ours, which must have its own receipt, or
// was built on it.
func (f *File) DescendsFrom(ours *File) Descent {
	expected, _ := ours.receipts()
	r := expected[len(expected)-1]
	list, readable := f.receipts()
	switch {
	case slices.Contains(list, r):
		return Descends
	case f.Version == r.Version:
		return Unrelated
	case !readable, len(list) == 0 && len(expected) > 1: // someone changed the key
		return Unknown
	case len(list) > 0 && list[0].Version > r.Version && (len(list) >= maxReceipts || len(expected) > 1):
		return Unknown // the list no longer reaches back that far
	}
	return Unrelated
}
