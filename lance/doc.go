// Package lance reads, writes, indexes and searches Lance datasets in pure Go.
// Rows go in and come out as Arrow record batches, and the official Lance SDKs
// can use the same dataset at the same time.
//
// A [Dataset] is one version and never changes. To change a table, first write
// files, with [Dataset.WriteFragments] or [Dataset.BuildIndex], then make them
// part of a new version with [Dataset.Commit].
//
// Batches live on the Go heap, so releasing them is optional.
package lance
