package lance

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/manifest"
	"github.com/pennondb/pennon/lance/internal/tablepb"
)

// systemIndexPrefix starts the names of the SDK's own bookkeeping indexes.
const systemIndexPrefix = "__lance_"

// indexEdit drops one index and adds another; either may be absent.
func (d *Dataset) indexEdit(add *BuiltIndex, drop string) edit {
	op := &tablepb.Transaction_CreateIndex{}
	e := edit{transaction: &tablepb.Transaction{Operation: &tablepb.Transaction_CreateIndex_{CreateIndex: op}}}
	var segments []*tablepb.IndexMetadata
	if add != nil {
		e.since, segments = add.source, add.segments
	}
	replaced := func(s *tablepb.IndexMetadata) bool {
		return (drop != "" && s.Name == drop) || (len(segments) > 0 && s.Name == segments[0].Name)
	}
	for _, s := range segments {
		if !hasSegment(add.source.manifest.Indexes.Indices, s) {
			op.NewIndices = append(op.NewIndices, s)
		}
	}
	for _, s := range d.manifest.Indexes.Indices {
		if replaced(s) && !hasSegment(segments, s) {
			op.RemovedIndices = append(op.RemovedIndices, s)
		}
	}
	e.apply = func(base *Dataset, next *manifest.File) error {
		current := next.Indexes.Indices
		if strings.HasPrefix(drop, systemIndexPrefix) {
			return fault.Invalidf("%q is a system index, which other indexes rely on", drop)
		}
		if drop != "" && !slices.ContainsFunc(current, func(s *tablepb.IndexMetadata) bool { return s.Name == drop }) {
			return fmt.Errorf("index %q %w", drop, ErrNotFound)
		}
		for _, s := range segments {
			if !hasSegment(op.NewIndices, s) {
				if !hasSegment(current, s) {
					return conflictf("index %q was replaced or dropped while it was being extended", s.Name)
				}
			} else if err := checkIndexedData(s, add.source, base); err != nil {
				return err
			}
		}
		// A kept segment stays as base has it, since others may have trimmed its coverage.
		current = slices.DeleteFunc(current, func(s *tablepb.IndexMetadata) bool {
			return hasSegment(op.NewIndices, s) || (replaced(s) && !hasSegment(segments, s))
		})
		next.Indexes.Indices = append(current, op.NewIndices...)
		flagAddressIndexes(base, next, op.NewIndices)
		return nil
	}
	return e
}

// flagAddressIndexes keeps out older writers, which would take the addresses in
// an index for stable row ids, for as long as there may be such an index.
func flagAddressIndexes(base *Dataset, next *manifest.File, added []*tablepb.IndexMetadata) {
	holdsAddresses := func(s *tablepb.IndexMetadata) bool { return !base.holdsStableIDs(s) }
	if base.stableRowIDs() && slices.ContainsFunc(added, holdsAddresses) {
		next.WriterFeatureFlags |= manifest.FlagAddressIndexes
	} else if !slices.ContainsFunc(next.Indexes.Indices, holdsAddresses) {
		next.WriterFeatureFlags &^= manifest.FlagAddressIndexes
	}
}

func hasSegment(segments []*tablepb.IndexMetadata, wanted *tablepb.IndexMetadata) bool {
	return slices.ContainsFunc(segments, func(s *tablepb.IndexMetadata) bool { return bytes.Equal(s.Uuid.GetUuid(), wanted.Uuid.GetUuid()) })
}

// checkIndexedData refuses a segment whose column is not in base what it was in source.
func checkIndexedData(segment *tablepb.IndexMetadata, source, base *Dataset) error {
	covered, err := manifest.Coverage(segment)
	if err != nil {
		return err
	}
	for _, id := range segment.Fields {
		was, is := findField(source.columns, id), findField(base.columns, id)
		if was == nil || is == nil || was.LogicalType != is.LogicalType {
			return conflictf("the column of index %q was dropped or changed", segment.Name)
		}
		for _, f := range source.manifest.Fragments {
			now := base.fragment(uint32(f.Id))
			if now != nil && covered.Contains(uint32(f.Id)) && !slices.Equal(filesHolding(f, was), filesHolding(now, was)) {
				return conflictf("column %q of fragment %d was rewritten while it was being indexed", is.Name, f.Id)
			}
		}
	}
	return nil
}

func findField(nodes []*field.Node, id int32) *field.Node {
	for _, n := range nodes {
		if n.Id == id {
			return n
		}
		if found := findField(n.Children, id); found != nil {
			return found
		}
	}
	return nil
}

func filesHolding(f *tablepb.DataFragment, node *field.Node) (paths []string) {
	for _, entry := range f.Files {
		if holds(entry, node) {
			paths = append(paths, entry.Path)
		}
	}
	return paths
}
