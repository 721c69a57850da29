package pipeline

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pennondb/pennon/fe/internal/catalog"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

const maxDefinitionBytes = 32 << 10

// Statements implements env.Capability.
func (*Service) Statements() []statement.Definition {
	parse := func(text string) (statement.Runner, error) {
		if len(text) > maxDefinitionBytes || !utf8.ValidString(text) {
			return nil, rpc.Errorf(rpc.Invalid, "a pipeline's definition must be valid UTF-8 of at most %d bytes", maxDefinitionBytes)
		}
		return func(call *statement.Call) (statement.Rows, error) { return runCreate(call, text) }, nil
	}
	return []statement.Definition{
		{Openings: []string{"CREATE PIPELINE", "CREATE OR REPLACE PIPELINE"}, Parse: parse},
		{Openings: []string{"EXPLAIN CREATE"}, Parse: parse, Columns: statement.Columns("OperatorId Action StateBytes# Note"), KeepsTransaction: true},
		statement.Command("DROP PIPELINE, PAUSE, RESUME, RESTART PIPELINE", runControl),
		statement.Listing("SHOW PIPELINES", "Name Database State Version# LagRows# LateRows# SkippedRows# Msg Definition", showPipelines),
		statement.Listing("SHOW OPERATORS", "OperatorId Type State StateBytes# LagRows# LateRows# Watermark Buckets# Stream Store Changelog LogRows# Fingerprint", showOperators),
	}
}

func (c *compiler) options() *pb.PipelineOptions {
	options, start := &pb.PipelineOptions{IdleTimeout: time.Second.Microseconds(), StreamRetention: time.Hour.Microseconds()}, ""
	setters, seen := statement.Setters{
		"start": statement.OneOf(&start, "earliest", "latest"), "idle_timeout": catalog.Duration(&options.IdleTimeout, 0),
		"stream_retention": catalog.Duration(&options.StreamRetention, 0),
	}, map[string]bool{}
	if c.take("PROPERTIES", "(") {
		c.list(func() {
			key := c.string()
			c.need("=")
			c.check(setters.Set(seen, key, c.string()))
		})
		c.need(")")
	}
	options.StartAtLatest = start == "latest"
	return options
}

func runCreate(call *statement.Call, text string) (rows statement.Rows, _ error) {
	c := &compiler{parser: newParser(text), call: call}
	explain := c.take("EXPLAIN")
	c.need("CREATE")
	replace := c.take("OR", "REPLACE")
	c.need("PIPELINE")
	syntax, next := c.tableName(), &pb.Pipeline{Options: c.options()}
	if c.need("AS"); c.err != nil {
		return nil, c.err
	}
	var err error
	next.Database, next.Name, err = syntax.In(call.Database)
	object := statement.ObjectOf(next.Database, next.Name)
	c.check(cmp.Or(err, call.Require(statement.Create, object), catalog.CheckName("pipeline", next.Name)))
	if c.self = named(call.View, next.Database, next.Name); c.self != nil && !replace {
		c.fail(rpc.Errorf(rpc.Exists, "pipeline '%s' already exists", c.self.FullName()))
	} else if c.self != nil {
		c.check(call.Require(statement.Alter, object))
	}
	next.Id, next.Version, next.Text = c.self.GetId(), c.self.GetVersion(), strings.TrimSpace(text[c.peek(0).Start:])
	if next.Root = c.insert(c.chain()); c.err != nil {
		return nil, c.err
	}
	for _, e := range compare(call.View, c.self, next.Root) {
		if e.refusal != nil {
			e.note = "REFUSED: " + e.refusal.Error()
		} else if e.warns {
			c.warnings, e.note = append(c.warnings, "operator '"+e.id+"': "+e.note), "WARNING: "+e.note
		}
		rows = append(rows, []any{e.id, e.action, stateBytes(c.self.GetOperators()[e.id]), e.note})
	}
	for _, warning := range c.warnings {
		call.Warn(warning)
	}
	if explain {
		return rows, nil
	}
	return nil, submit(call, next)
}

// submit tries until it comes at a moment when the streams that go are empty.
func submit(call *statement.Call, next *pb.Pipeline) error {
	for deadline := time.Now().Add(time.Minute); ; {
		err := state.Do(call, call.Log, &pb.DefinePipeline{Pipeline: next})
		if rpc.CodeOf(err) != rpc.Aborted || Pipelines.Get(call.Current(), state.ID(next.Id)).GetPaused() || time.Now().After(deadline) || !state.Sleep(call, 10*time.Millisecond) {
			return err
		}
	}
}

type controlSyntax struct {
	Verb     string              `parser:"@('DROP'|'PAUSE'|'RESUME'|'RESTART') 'PIPELINE'"`
	IfExists bool                `parser:"@('IF' 'EXISTS')?"`
	Name     statement.TableName `parser:"@@"`
	Skip     bool                `parser:"( @'SKIP' 'ROW'?"`
	From     *statement.Text     `parser:"| 'FROM' 'ID'? @String )?"`
}

func runControl(call *statement.Call, s *controlSyntax) error {
	verb, right := strings.ToUpper(s.Verb), statement.Alter
	if s.Skip && verb != "RESUME" || (s.From != nil) != (verb == "RESTART") {
		return rpc.Errorf(rpc.Invalid, "SKIP ROW goes with RESUME, and RESTART needs FROM 'id'")
	}
	if verb == "DROP" {
		right = statement.Drop
	}
	p, err := resolve(call, right, s.Name)
	if err != nil {
		return statement.Tolerate(err, s.IfExists, rpc.NotFound)
	}
	switch verb {
	case "DROP":
		return state.Do(call, call.Log, &pb.DropPipeline{Id: p.Id})
	case "PAUSE":
		return state.Do(call, call.Log, &pb.PausePipeline{Id: p.Id})
	case "RESUME":
		return state.Do(call, call.Log, &pb.ResumePipeline{Id: p.Id, Skip: s.Skip})
	}
	if stream := catalog.Tables.Get(call.View, state.ID(p.Operators[string(*s.From)].GetTable())); stream != nil &&
		slices.ContainsFunc(catalog.TabletsOf(call.View, stream), func(t *pb.Tablet) bool { return t.StartOffset > 0 }) {
		call.Warn("the stream's first rows are past its stream_retention, so the restart begins after them")
	}
	return state.Do(call, call.Log, &pb.RestartPipeline{Id: p.Id, Stream: string(*s.From)})
}

func stateBytes(operator *pb.OperatorState) (bytes int64) {
	for _, bucket := range operator.GetBuckets() {
		bytes += bucket.Bytes
	}
	return bytes
}

func lateRows(operator *pb.OperatorState) (rows int64) {
	for _, bucket := range operator.Buckets {
		rows += bucket.LateRows
	}
	return rows
}

type showPipelinesSyntax struct {
	Show bool                 `parser:"@'SHOW' 'PIPELINES'"`
	From *statement.TableName `parser:"(('FROM'|'IN') @@)?"`
}

func showPipelines(call *statement.Call, s *showPipelinesSyntax) (rows statement.Rows, _ error) {
	for p := range Pipelines.All(call.View) {
		if isOrphan(call.View, p) || !call.Sees(statement.ObjectOf(p.Database, p.Name)) || !s.From.Covers(p.Database, p.Name) {
			continue
		}
		var late int64
		for _, operator := range p.Operators {
			late += lateRows(operator)
		}
		message := p.Trouble
		if p.BadRow != "" && call.Require(statement.Select, statement.ObjectOf(p.Database, p.Name)) != nil {
			message = "a row failed; seeing it takes the SELECT right on the pipeline"
		}
		rows = append(rows, []any{p.Name, p.Database, map[bool]string{true: "PAUSED", false: "RUNNING"}[p.Paused], p.Version, unread(call.View, p, 0), late, p.SkippedRows, message, p.Text})
	}
	return rows, nil
}

type showOperatorsSyntax struct {
	Name statement.TableName `parser:"'SHOW' 'OPERATORS' ('FROM'|'IN') @@"`
}

func showOperators(call *statement.Call, s *showOperatorsSyntax) (rows statement.Rows, _ error) {
	p, err := resolve(call, statement.Any, s.Name)
	if err != nil {
		return nil, err
	}
	row := func(id, status string, lag int64) []any {
		operator := p.Operators[id]
		table := catalog.Tables.Get(call.View, state.ID(operator.Table))
		var logged int64
		for _, tablet := range catalog.TabletsOf(call.View, table) {
			logged += tablet.EndOffset - tablet.StartOffset
		}
		stream, store, changelog := table.Name, "", ""
		if len(operator.Buckets) > 0 {
			stream, store, changelog = "", p.Name+"$"+id+"$store", table.Name
		}
		return []any{id, operator.Kind, status, stateBytes(operator), lag, lateRows(operator), statement.Time(operator.GetWatermark()), int64(len(table.Tablets)), stream, store, changelog, logged, operator.Fingerprint}
	}
	for _, node := range p.Root.All() {
		if node.Id == "" {
			continue
		}
		var lag int64
		for _, upstream := range node.All() {
			if upstream != node && upstream.IsLeaf() {
				lag += unread(call.View, &pb.Pipeline{Cursors: cursorsOf(p, upstream)}, 0)
			}
		}
		rows = append(rows, row(node.Id, "ACTIVE", lag))
	}
	for _, id := range ids(p) {
		if p.Operators[id].Dropped != 0 {
			rows = append(rows, row(id, "DROPPED", 0))
		}
	}
	return rows, nil
}
