package pipeline

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

// join stores each row by its keys, its side, its time and a serial number, until no partner can come any more.
type join struct {
	*pb.JoinOperator
	*state
	inputs       [2]schema.Schema
	byCommitTime bool
	emit         consumer
	// arrived has the rows of this step, which are not in the store yet, by keys and side.
	arrived map[string]*[2][]timedRow
}

type timedRow struct {
	at     int64
	values []any
}

func (t *task) newJoin(node *pb.PipelineNode, emit consumer) (_ *join, err error) {
	j := &join{JoinOperator: node.GetJoin(), byCommitTime: node.ByCommitTime(), emit: emit, arrived: map[string]*[2][]timedRow{}}
	for side, input := range node.Inputs {
		if j.inputs[side], err = pb.Schema(input.Columns); err != nil {
			return nil, err
		}
	}
	j.state, err = t.openState(node.Id)
	return j, err
}

func (j *join) add(side int, r row) error {
	at, ok := j.timeOf(r, j.Sides[side].Time, int32(side))
	if ok && at < j.watermark && !j.byCommitTime {
		j.summary.LateRows++
		return nil
	}
	// As in SQL, NULL equals nothing.
	if !ok || slices.ContainsFunc(j.Sides[side].Keys, func(key int32) bool { return r.values[key] == nil }) {
		return nil
	}
	key, err := j.task.appendKey(nil, j.inputs[side], j.Sides[side].Keys, r.values)
	if err != nil {
		return err
	}
	arrived := j.arrived[string(key)]
	if arrived == nil {
		arrived = new([2][]timedRow)
		j.arrived[string(key)] = arrived
	}
	arrived[side] = append(arrived[side], timedRow{at, slices.Clone(r.values)})
	prefix := append(prefixOf(string(key)), byte(1-side))
	for e := range j.scan(prefix, appendTime(nil, at-j.Within)) {
		if readTime(e.key[len(prefix):]) > at+j.Within {
			break
		}
		partner, err := j.decode(1-side, e.value)
		if err == nil {
			err = j.pair(side, r, partner)
		}
		if err != nil {
			return err
		}
	}
	for _, partner := range arrived[1-side] {
		if partner.at >= at-j.Within && partner.at <= at+j.Within {
			if err := j.pair(side, r, partner.values); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *join) pair(side int, r row, partner []any) error {
	left, right := r.values, partner
	if side == 1 {
		left, right = right, left
	}
	r.values = slices.Concat(left, right[1:])
	if right[0].(time.Time).After(left[0].(time.Time)) {
		r.values[0] = right[0]
	}
	return j.emit(r)
}

func (j *join) finish() error {
	if j.task.Close == j.id {
		return j.closeDue(func(entry) error { return nil })
	}
	// Each row gets a row of the changelog, so no later step starts from a number that this one uses.
	serial := uint64(j.task.Stores[j.id].Changelog.EndOffset)
	for _, key := range slices.Sorted(maps.Keys(j.arrived)) {
		for side, rows := range j.arrived[key] {
			for _, r := range rows {
				value, err := j.encode(side, r.values)
				if serial++; err == nil {
					err = j.put(entry{binary.BigEndian.AppendUint64(appendTime(append(prefixOf(key), byte(side)), r.at), serial), r.at + j.Within + 1, value})
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (j *join) encode(side int, values []any) ([]byte, error) {
	stored := new(pb.Group)
	for i, value := range values {
		if vector, ok := value.([]float32); ok {
			value, _ = binary.Append(nil, binary.LittleEndian, vector) // floats have a fixed size
		}
		encoded, err := sqlexpr.EncodeValue(j.task.ctx, sqlexpr.ToEngine(j.inputs[side][i].Type, value))
		if err != nil {
			return nil, err
		}
		stored.Keys = append(stored.Keys, encoded)
	}
	return proto.Marshal(stored)
}

func (j *join) decode(side int, content []byte) ([]any, error) {
	stored := new(pb.Group)
	err := proto.Unmarshal(content, stored)
	values := make([]any, len(stored.Keys))
	for i := 0; err == nil && i < len(values); i++ {
		t := j.inputs[side][i].Type
		values[i], err = sqlexpr.DecodeValue(stored.Keys[i], sqlexpr.Type(t))
		if raw, ok := values[i].([]byte); ok && t.Kind == schema.Vector {
			vector := make([]float32, t.Length)
			for k := range vector {
				vector[k] = math.Float32frombits(binary.LittleEndian.Uint32(raw[4*k:]))
			}
			values[i] = vector
		}
	}
	return values, err
}
