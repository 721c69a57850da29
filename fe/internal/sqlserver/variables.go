package sqlserver

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/pennondb/pennon/fe/internal/query"
	"github.com/pennondb/pennon/fe/internal/session"
	"github.com/pennondb/pennon/fe/internal/setting"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

// declareVariables tells the engine of the settings. Its variables only mirror them.
var declareVariables = sync.OnceFunc(func() {
	for _, s := range setting.All {
		t, initial := types.NewSystemIntType(s.Name, 0, s.Max, false), any(s.Default)
		if s.Max == 1 {
			t, initial = types.NewSystemBoolType(s.Name), int8(s.Default)
		}
		sql.SystemVariables.AddSystemVariables([]sql.SystemVariable{&sql.MysqlSystemVariable{
			Name: s.Name, Scope: sql.GetMysqlScope(sql.SystemVariableScope_Both), Dynamic: true, Type: t, Default: initial,
		}})
	}
	if err := sql.SystemVariables.AssignValues(map[string]any{
		"version": serverVersion, "version_comment": "Pennon", "max_allowed_packet": maxStatementBytes, "local_infile": true,
		"secure_file_priv": os.DevNull, "time_zone": "+00:00", "lower_case_table_names": 2,
	}); err != nil {
		panic(err)
	}
})

// refreshVariables brings the mirror up to date for a statement that may read it.
func (c *connection) refreshVariables(ctx *sql.Context, parsed query.Parsed) error {
	show, isShow := parsed.Tree.(*ast.Show)
	if (!isShow || !strings.EqualFold(show.Type, "variables")) && !mentionsSetting(parsed.Text) {
		return nil
	}
	call, err := session.Call(ctx)
	if err != nil {
		return err
	}
	global := map[string]any{}
	for _, s := range setting.All {
		global[s.Name] = s.Get(call.View)
		if err := ctx.SetSessionVariable(ctx, s.Name, call.Setting(call.View, s)); err != nil {
			return err
		}
	}
	return sql.SystemVariables.AssignValues(global)
}

func mentionsSetting(text string) bool {
	if !strings.Contains(text, "@@") {
		return false
	}
	text = strings.ToLower(text)
	return slices.ContainsFunc(setting.All, func(s setting.Setting) bool { return strings.Contains(text, s.Name) })
}

// assignment gives a setting a value. Without one it goes back to its default.
type assignment struct {
	setting setting.Setting
	global  bool
	value   *int64
}

func (c *connection) set(ctx *sql.Context, parsed query.Parsed, tree *ast.Set) error {
	var own []assignment
	others := new(ast.Set)
	for _, e := range tree.Exprs {
		name := e.Name.Name.String()
		global := e.Scope == ast.SetScope_Global || e.Scope == ast.SetScope_Persist || e.Scope == ast.SetScope_PersistOnly
		s, known := setting.Find(name)
		switch {
		case known && e.Scope != ast.SetScope_User:
			value, err := c.settingValue(ctx, s, e.Expr)
			if err != nil {
				return err
			}
			own = append(own, assignment{s, global, value})
		case global:
			return unknownSetting(name)
		default:
			others.Exprs = append(others.Exprs, e)
		}
	}
	if err := c.setInEngine(ctx, query.Parsed{Tree: others, Text: parsed.Text}); err != nil || len(own) == 0 {
		return err
	}
	call, err := session.Call(ctx)
	if err != nil {
		return err
	}
	return assign(call, own)
}

func unknownSetting(name string) error {
	return mysql.NewSQLError(mysql.ERUnknownSystemVariable, "HY000", "'%s' is not one of the cluster's settings", name)
}

func (c *connection) setInEngine(ctx *sql.Context, parsed query.Parsed) error {
	if len(parsed.Tree.(*ast.Set).Exprs) == 0 {
		return nil
	}
	before := c.autocommit()
	_, rows, err := c.server.Queries.Run(ctx, parsed)
	if err == nil {
		_, err = sql.RowIterToRows(ctx, rows)
	}
	// In another zone, NOW() would give the local time and a TIMESTAMP column store it as UTC.
	if zone, _ := ctx.GetSessionVariable(ctx, "time_zone"); !slices.Contains([]string{"+00:00", "+0:00", "-00:00", "UTC", "ETC/UTC", "GMT"}, strings.ToUpper(fmt.Sprint(zone))) {
		if err = ctx.SetSessionVariable(ctx, "time_zone", "+00:00"); err == nil && !strings.EqualFold(fmt.Sprint(zone), "SYSTEM") {
			err = rpc.Errorf(rpc.Unsupported, "a time_zone other than UTC is unsupported; write an offset in the value, or use CONVERT_TZ")
		}
	}
	if err == nil && !before && c.autocommit() {
		return c.commit(ctx)
	}
	return err
}

var switchWords = map[string]int64{"on": 1, "true": 1, "off": 0, "false": 0}

func (c *connection) settingValue(ctx *sql.Context, s setting.Setting, e ast.Expr) (*int64, error) {
	var given any
	if _, isDefault := e.(*ast.Default); isDefault {
		return nil, nil
	} else if word, ok := e.(*ast.ColName); ok && !strings.HasPrefix(word.String(), "@") {
		given = word.String()
	} else if value, err := c.value(ctx, e); err != nil {
		return nil, err
	} else if given = value; value == nil {
		given = "NULL"
	} else if text, ok := value.([]byte); ok {
		given = string(text)
	}
	text := strings.ToLower(fmt.Sprint(given))
	if value, ok := switchWords[text]; ok && s.Max == 1 {
		return &value, nil
	}
	if value, err := strconv.ParseInt(text, 10, 64); err == nil && value >= 0 && value <= s.Max {
		return &value, nil
	}
	wanted := fmt.Sprint("a whole number from 0 to ", s.Max)
	if s.Max == 1 {
		wanted = "true or false"
	}
	return nil, mysql.NewSQLError(mysql.ERWrongValueForVar, "42000", "variable '%s' cannot be set to '%.40s': it must be %s", s.Name, text, wanted)
}

// assign makes all the assignments or none. As in Doris, SET GLOBAL also sets the connection that runs it.
func assign(call *statement.Call, assignments []assignment) error {
	change := new(pb.SetSettings)
	for _, a := range assignments {
		switch {
		case a.global && a.value == nil:
			change.Unset = append(change.Unset, a.setting.Name)
		case a.global:
			change.Settings = append(change.Settings, &pb.Setting{Name: a.setting.Name, Value: *a.value})
		case !a.setting.PerConnection:
			return rpc.Errorf(rpc.Invalid, "%s holds for the whole cluster: use SET GLOBAL", a.setting.Name)
		}
	}
	if len(change.Settings)+len(change.Unset) > 0 {
		if err := call.RequireAdmin(); err != nil {
			return err
		}
		if err := state.Do(call, call.Log, change); err != nil {
			return err
		}
	}
	for _, a := range assignments {
		if own := session.From(call); a.global || a.value == nil {
			own.Inherit(a.setting.Name)
		} else {
			own.Override(a.setting.Name, *a.value)
		}
	}
	return nil
}

type unsetSyntax struct {
	Global bool           `parser:"'UNSET' (@'GLOBAL' | 'SESSION')? 'VARIABLE'"`
	Name   statement.Text `parser:"@(Word|Quoted)"`
}

// runUnset goes back to the built-in default, whatever the cluster's value is.
func runUnset(call *statement.Call, s *unsetSyntax) error {
	var assignments []assignment
	for _, candidate := range setting.All {
		if strings.EqualFold(string(s.Name), candidate.Name) || strings.EqualFold(string(s.Name), "ALL") && (s.Global || candidate.PerConnection) {
			a := assignment{setting: candidate, global: s.Global}
			if !s.Global {
				a.value = &candidate.Default
			}
			assignments = append(assignments, a)
		}
	}
	if assignments == nil {
		return unknownSetting(string(s.Name))
	}
	return assign(call, assignments)
}
