package load

import (
	"fmt"
	"regexp"
	"time"

	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

var (
	// labels has the latest transaction of each database and label.
	labels = state.Collection[*pb.Counter]("label")
	// finished has the labelled transactions that have ended, by id.
	finished = state.Collection[*pb.Transaction]("finished-transaction")
	// endings has their ids, in the order in which they ended.
	endings = state.Collection[*pb.Counter]("transaction-ending")
)

const (
	endingsMade      = state.Counter("transaction-endings-made")
	endingsForgotten = state.Counter("transaction-endings-forgotten")

	labelRetention = 72 * time.Hour
	maxLabels      = 100_000
)

var labelPattern = regexp.MustCompile(`^[^\x00-\x1f]{1,128}$`)

func checkLabel(label string) error {
	if label != "" && !labelPattern.MatchString(label) {
		return rpc.Errorf(rpc.Invalid, "a label has at most 128 characters, and no control characters")
	}
	return nil
}

func labelKey(database int64, label string) state.Key {
	return append(state.ID(database), state.Name(label)...)
}

// ByLabel returns the latest transaction with a label, or nil.
func ByLabel(r state.Reader, database int64, label string) *pb.Transaction {
	id := labels.Get(r, labelKey(database, label))
	if id == nil {
		return nil
	}
	if txn := Transactions.Get(r, state.ID(id.Value)); txn != nil {
		return txn
	}
	return finished.Get(r, state.ID(id.Value))
}

func claimLabel(tx *state.Tx, txn *pb.Transaction) {
	if txn.Label != "" {
		labels.Put(tx, labelKey(txn.Database, txn.Label), &pb.Counter{Value: txn.Id})
	}
}

func remember(tx *state.Tx, txn *pb.Transaction) {
	finished.Put(tx, state.ID(txn.Id), txn)
	made := endingsMade.Add(tx, 1)
	endings.Put(tx, state.ID(made), &pb.Counter{Value: txn.Id})
	if made-endingsForgotten.Get(tx) > maxLabels {
		forgetOldest(tx)
	}
}

func oldestFinished(r state.Reader) *pb.Transaction {
	return finished.Get(r, state.ID(endings.First(r, nil).GetValue()))
}

func forgetOldest(tx *state.Tx) {
	txn := oldestFinished(tx)
	endings.Delete(tx, state.ID(endingsForgotten.Add(tx, 1)))
	finished.Delete(tx, state.ID(txn.Id))
	// An aborted load's label may have been used again.
	if key := labelKey(txn.Database, txn.Label); labels.Get(tx, key).GetValue() == txn.Id {
		labels.Delete(tx, key)
	}
}

func hasExpiredLabel(r state.Reader, now int64) bool {
	oldest := oldestFinished(r)
	return oldest != nil && now-oldest.Ended > labelRetention.Microseconds()
}

func expireLabels(tx *state.Tx, _ *pb.ExpireLabels) error {
	// A bounded step keeps the log moving; the leader asks again.
	for step := 0; step < 4096 && hasExpiredLabel(tx, tx.Now); step++ {
		forgetOldest(tx)
	}
	return nil
}

// shorten bounds what an ended transaction keeps.
func shorten(reason string) string { return fmt.Sprintf("%.300s", reason) }
