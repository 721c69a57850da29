package member

import (
	"testing"

	"github.com/pennondb/pennon/fe/internal/state/statetest"
	"github.com/pennondb/pennon/internal/pb"
)

func TestANewKindOfCommandWaitsUntilEveryFrontendKnowsIt(t *testing.T) {
	log := statetest.New(t, Handlers)
	runs := func(node string, commands ...string) *pb.RecordFrontend {
		return &pb.RecordFrontend{Frontend: &pb.Frontend{Node: node, Name: node, Commands: commands}}
	}
	log.Do(runs("a", "new", "old"), runs("b", "old"))
	if old, newer := CheckAllKnow(log.Current(), "old"), CheckAllKnow(log.Current(), "new"); old != nil || newer == nil {
		t.Fatalf("halfway through an upgrade: %v, %v", old, newer)
	}
	log.Do(runs("b", "new", "old"))
	if err := CheckAllKnow(log.Current(), "new"); err != nil {
		t.Fatal(err)
	}
}
