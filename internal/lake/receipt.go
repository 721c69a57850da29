package lake

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pennondb/pennon/lance"
)

// An index job's commit leaves a receipt, and raises the fence of the index's
// name to the job's id. The keys carry their format and the cluster's id.

func receiptPrefix(cluster string) string { return "pennon.receipt.v1." + cluster + "." }

// ReceiptKey is the table metadata key whose presence proves that a job committed.
func ReceiptKey(cluster string, job int64) string {
	return receiptPrefix(cluster) + strconv.FormatInt(job, 10)
}

// FenceKey is the key of the highest job that may no longer change the named index.
func FenceKey(cluster, index string) string {
	return "pennon.fence.v1." + cluster + "." + strings.ToLower(index)
}

// HasReceipt reports whether a job committed to the dataset.
func HasReceipt(dataset *lance.Dataset, cluster string, job int64) bool {
	_, ok := dataset.Metadata()[ReceiptKey(cluster, job)]
	return ok
}

// Fenced reports whether a job has lost its right to change the named index.
func Fenced(dataset *lance.Dataset, cluster, index string, job int64) bool {
	text, ok := dataset.Metadata()[FenceKey(cluster, index)]
	highest, err := strconv.ParseInt(text, 10, 64)
	return ok && (err != nil || highest >= job)
}

// SpentReceipts lists the receipts of jobs before the given one that nobody will ask about again.
func SpentReceipts(dataset *lance.Dataset, cluster string, before int64, unresolved []int64) (keys []string) {
	for key := range dataset.Metadata() {
		if text, ok := strings.CutPrefix(key, receiptPrefix(cluster)); ok {
			if job, err := strconv.ParseInt(text, 10, 64); err == nil && job < before && !slices.Contains(unresolved, job) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
