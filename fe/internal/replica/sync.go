package replica

import (
	"context"
	"slices"
	"time"

	"github.com/pennondb/pennon/fe/internal/catalog"
	"github.com/pennondb/pennon/fe/internal/env"
	"github.com/pennondb/pennon/fe/internal/load"
	"github.com/pennondb/pennon/fe/internal/member"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
)

const (
	// Reads do not wait for a publish, so it may gather many commits into one sync.
	publishInterval = 200 * time.Millisecond
	reportInterval  = 500 * time.Millisecond
	// A backend with many replicas reports on them all less often.
	reportedPerSecond = 2000
	maxPublished      = 20_000
)

// Service is the capability.
type Service struct{ env *env.Env }

// New returns the capability.
func New(e *env.Env) *Service { return &Service{e} }

// Lead keeps a conversation going with each live backend, and acts on what the log then says.
func (s *Service) Lead(ctx context.Context, term state.Term) {
	var talks state.Tasks[int64]
	var repairs state.Tasks[placement]
	defer talks.Wait()
	defer repairs.Wait()
	state.Watch(ctx, term, state.Pace{AtMost: 100 * time.Millisecond, AtLeast: reportInterval}, func(view *state.View) {
		for _, backend := range member.Alive(view) {
			talks.Start(backend.Id, func() { s.talk(ctx, term, backend.Id) })
		}
		s.schedule(ctx, term, view, &repairs)
	})
}

// talk has one Sync under way at a time, and records each answer before it sends the next.
func (s *Service) talk(ctx context.Context, term state.Term, id int64) {
	var sequence int64
	var last []*pb.ReplicaReport
	var nextReport time.Time
	state.Watch(ctx, term, state.Pace{AtMost: publishInterval, AtLeast: reportInterval / 2}, func(view *state.View) {
		backend := member.Backend(view, id)
		if !backend.GetAlive() {
			return
		}
		request := orders(view, id, last, time.Now().After(nextReport))
		if last = nil; !request.ReportAll && len(request.Publish)+len(request.Discard)+len(request.DropTablets) == 0 {
			return
		}
		sequence++
		request.Caller, request.Sequence = member.Caller(view, term.Number).To(backend), sequence
		client, calls, cancel := s.env.Directory.Dial(ctx, backend)
		defer cancel()
		response, err := client.Sync(calls, request)
		if err != nil {
			return
		}
		reports := response.Replicas
		if request.ReportAll {
			reports = withAbsent(view, id, reports)
			nextReport = time.Now().Add(max(reportInterval, time.Second*time.Duration(len(reports))/reportedPerSecond))
		}
		// What is not recorded is reported again.
		if news := newsIn(term.Current(), id, reports); len(news) == 0 || state.Do(ctx, term, &pb.RecordReplicas{Backend: id, Replicas: news}) == nil {
			last = response.Replicas
		}
	})
}

// orders decides what a backend is to do next, given its last reports.
func orders(r state.Reader, backend int64, last []*pb.ReplicaReport, reportAll bool) *pb.SyncRequest {
	request := &pb.SyncRequest{ReportAll: reportAll, Trim: map[int64]int64{}}
	trim := func(tablet *pb.Tablet) {
		if tablet.StartOffset > 0 && catalog.ReplicaOn(tablet, backend) != nil {
			request.Trim[tablet.Id] = tablet.StartOffset
		}
	}
	for version := range catalog.Unpublished.Scan(r, state.ID(backend)) {
		tablet := catalog.Tablets.Get(r, state.ID(version.Tablet))
		if tablet == nil {
			// It is from before a restore, and its survey publishes it.
			continue
		}
		trim(tablet)
		if request.Publish = append(request.Publish, version); len(request.Publish) == maxPublished {
			break
		}
	}
	if reportAll {
		for tablet := range catalog.Tablets.All(r) {
			trim(tablet)
		}
	}
	for _, report := range last {
		if catalog.ReplicaOn(catalog.Tablets.Get(r, state.ID(report.Tablet)), backend) != nil {
			request.Discard = append(request.Discard, doomed(r, backend, report)...)
		} else if isGarbage(r, report.Tablet) {
			request.DropTablets = append(request.DropTablets, report.Tablet)
		}
	}
	return request
}

// isGarbage reports whether the files of a replica that the catalog does not name may go.
func isGarbage(r state.Reader, id int64) bool {
	cluster := member.Cluster(r)
	if id > catalog.ObjectIDs.Get(r) || id > cluster.SparedAfter && id < cluster.SparedBefore {
		return false
	}
	if id <= cluster.SparedAfter {
		for tablet := range catalog.Tablets.All(r) {
			if tablet.Predecessor.GetTablet() == id {
				return false
			}
		}
	}
	return true
}

// doomed lists the staged rows that the log says will never be published.
func doomed(r state.Reader, backend int64, report *pb.ReplicaReport) (rows []*pb.StagedRows) {
	if len(report.Staged) == 0 {
		return nil
	}
	pending := map[int64]bool{}
	for version := range catalog.Unpublished.Scan(r, state.ID(backend, report.Tablet)) {
		pending[version.Transaction] = true
	}
	for _, txn := range report.Staged {
		if !pending[txn] && !load.MayCommit(r, txn) {
			rows = append(rows, &pb.StagedRows{Tablet: report.Tablet, Transaction: txn})
		}
	}
	return rows
}

// withAbsent adds an empty report for each replica that a full report leaves out.
func withAbsent(r state.Reader, backend int64, reports []*pb.ReplicaReport) []*pb.ReplicaReport {
	reported := map[int64]bool{}
	for _, report := range reports {
		reported[report.Tablet] = true
	}
	reports = slices.Clip(reports)
	for tablet := range catalog.Tablets.All(r) {
		if !reported[tablet.Id] && catalog.ReplicaOn(tablet, backend) != nil {
			reports = append(reports, &pb.ReplicaReport{Tablet: tablet.Id})
		}
	}
	return reports
}

// newsIn keeps the reports that would change the state, so that an idle cluster writes no log.
func newsIn(r state.Reader, backend int64, reports []*pb.ReplicaReport) (news []*pb.ReplicaReport) {
	for _, report := range reports {
		if _, _, changed := standing(r, catalog.Tablets.Get(r, state.ID(report.Tablet)), backend, report); changed || len(report.Settled) > 0 {
			news = append(news, &pb.ReplicaReport{
				Tablet: report.Tablet, Version: report.Version, Settled: report.Settled, StartOffset: report.StartOffset, EndOffset: report.EndOffset,
			})
		}
	}
	return news
}
