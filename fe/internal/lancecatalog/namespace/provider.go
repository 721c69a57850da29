package namespace

import (
	"slices"
	"strings"
)

// Verdict is what a status says of a mutation.
type Verdict int

// The verdicts. A status that no contract lists is Pending.
const (
	Pending Verdict = iota
	Succeeded
	// NotCommitted is a failure that is guaranteed to have changed nothing, and Ambiguous any other.
	NotCommitted
	Ambiguous
)

// Contract is what a kind of server guarantees about one operation.
type Contract struct {
	// Synchronous makes a successful reply the final outcome.
	Synchronous bool
	// Transaction promises a transaction id that can be described.
	Transaction bool
	// Statuses maps the exact statuses of the index list.
	Statuses map[string]Verdict
	// FailedIsFinal promises that a failed or cancelled transaction has changed nothing.
	FailedIsFinal bool
	// NoCommit lists the errors after which nothing has changed.
	NoCommit []Code
}

// Decidable reports whether the operation's normal completion can be recognised.
// One that is not is never sent.
func (c Contract) Decidable() bool {
	for _, verdict := range c.Statuses {
		if verdict == Succeeded {
			return true
		}
	}
	return c.Synchronous || c.Transaction
}

// RulesOutCommit reports whether a mutation that gave err has certainly changed nothing.
func (c Contract) RulesOutCommit(err error) bool {
	return NotSent(err) || slices.Contains(c.NoCommit, CodeOf(err))
}

// OfTransaction judges a transaction's status, whose values the API fixes in any case.
func (c Contract) OfTransaction(status string) Verdict {
	switch strings.ToLower(status) {
	case "succeeded":
		return Succeeded
	case "failed", "canceled":
		if c.FailedIsFinal {
			return NotCommitted
		}
		return Ambiguous
	}
	return Pending
}

// Provider is the profile of a kind of server. Profiles are code, never
// configuration, since a wrong one would report outcomes that are false.
type Provider struct {
	Name         string
	Create, Drop Contract
	// TransactionsUnderTable means that a transaction's id starts with its table's.
	TransactionsUnderTable bool
}

// Providers lists the profiles. The first is the default.
var Providers = []*Provider{
	// The API itself guarantees no evidence of any outcome.
	{Name: "generic"},
	// The Lance SDK's REST adapter over a directory namespace. It answers every
	// failed drop with NoSuchIndex, even one that failed while it was committing.
	{
		Name: "lance-directory", TransactionsUnderTable: true,
		Create: Contract{Synchronous: true, Transaction: true, NoCommit: []Code{
			Unsupported, NoSuchNamespace, NoSuchTable, IndexExists, NoSuchColumn, InvalidInput, PermissionDenied, Unauthenticated,
		}},
		Drop: Contract{Synchronous: true, Transaction: true, NoCommit: []Code{
			Unsupported, NoSuchNamespace, NoSuchTable, InvalidInput, PermissionDenied, Unauthenticated,
		}},
	},
}
