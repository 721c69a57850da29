// Command gen writes the AVX2 kernels of package simd. It is a module of its
// own so that users of the library never download avo.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const (
	lanes      = 8  // float32 values in a register
	panelWidth = 16 // vectors interleaved in a panel
	blockRows  = 4  // rows that share one pass over the panels
	lessThan   = 1  // VCMPPS predicate; false for NaN
)

func main() {
	ConstraintExpr("!purego")
	reduction("dotAVX2", false)
	reduction("squaredL2AVX2", true)
	addScaled()
	addLookups()
	project()
	nearest()
	Generate()
}

func pointer(name string) Mem { return Mem{Base: Load(Param(name), GP64())} }

func zeroed() VecVirtual {
	v := YMM()
	VXORPS(v, v, v)
	return v
}

// while repeats body as long as n is at least step, and takes step from n.
func while(name string, n Register, step int, body func()) {
	Label(name)
	CMPQ(n, U32(step))
	JL(LabelRef(name + "_done"))
	body()
	SUBQ(U32(step), n)
	JMP(LabelRef(name))
	Label(name + "_done")
}

func advance(bytes int, pointers ...Mem) {
	for _, p := range pointers {
		ADDQ(U32(bytes), p.Base)
	}
}

func reduction(name string, subtract bool) {
	TEXT(name, NOSPLIT, "func(a, b *float32, n int) float32")
	Pragma("noescape")
	a, b, n := pointer("a"), pointer("b"), Load(Param("n"), GP64())
	sums := []VecVirtual{zeroed(), zeroed(), zeroed(), zeroed()}
	step := func(registers int) {
		for i, sum := range sums[:registers] {
			x := YMM()
			VMOVUPS(a.Offset(32*i), x)
			if subtract {
				VSUBPS(b.Offset(32*i), x, x)
				VFMADD231PS(x, x, sum)
			} else {
				VFMADD231PS(b.Offset(32*i), x, sum)
			}
		}
		advance(32*registers, a, b)
	}
	while("wide", n, lanes*len(sums), func() { step(len(sums)) })
	while("narrow", n, lanes, func() { step(1) })

	VADDPS(sums[1], sums[0], sums[0])
	VADDPS(sums[3], sums[2], sums[2])
	VADDPS(sums[2], sums[0], sums[0])
	total, high := XMM(), XMM()
	VEXTRACTF128(U8(1), sums[0], high)
	VADDPS(high, sums[0].AsX(), total)
	VMOVHLPS(total, total, high)
	VADDPS(high, total, total)
	VMOVSHDUP(total, high)
	VADDSS(high, total, total)
	while("tail", n, 1, func() {
		x := XMM()
		VMOVSS(a, x)
		if subtract {
			VSUBSS(b, x, x)
			VFMADD231SS(x, x, total)
		} else {
			VFMADD231SS(b, x, total)
		}
		advance(4, a, b)
	})
	VZEROUPPER()
	Store(total, ReturnIndex(0))
	RET()
}

func addScaled() {
	TEXT("addScaledAVX2", NOSPLIT, "func(dst, src *float32, n int, scale float32)")
	Pragma("noescape")
	dst, src, n := pointer("dst"), pointer("src"), Load(Param("n"), GP64())
	scale := YMM()
	VBROADCASTSS(Load(Param("scale"), XMM()), scale)
	while("wide", n, lanes, func() {
		x := YMM()
		VMOVUPS(dst, x)
		VFMADD231PS(src, scale, x)
		VMOVUPS(x, dst)
		advance(32, dst, src)
	})
	while("tail", n, 1, func() {
		x := XMM()
		VMOVSS(dst, x)
		VFMADD231SS(src, scale.AsX(), x)
		VMOVSS(x, dst)
		advance(4, dst, src)
	})
	VZEROUPPER()
	RET()
}

func addLookups() {
	TEXT("addLookupsAVX2", NOSPLIT, "func(dst *float32, codes *byte, n int, table *[256]float32)")
	Pragma("noescape")
	dst, codes, n, table := pointer("dst"), pointer("codes"), Load(Param("n"), GP64()), pointer("table")
	while("wide", n, lanes, func() {
		index, mask, x := YMM(), YMM(), zeroed()
		VPMOVZXBD(codes, index)
		VPCMPEQD(index, index, mask)
		VGATHERDPS(mask, table.Idx(index, 4), x)
		VADDPS(dst, x, x)
		VMOVUPS(x, dst)
		advance(32, dst)
		advance(lanes, codes)
	})
	while("tail", n, 1, func() {
		index, x := GP64(), XMM()
		MOVBQZX(codes, index)
		VMOVSS(dst, x)
		VADDSS(table.Idx(index, 4), x, x)
		VMOVSS(x, dst)
		advance(4, dst)
		advance(1, codes)
	})
	VZEROUPPER()
	RET()
}

// sweep runs body once per dimension with that dimension's two halves of a
// panel in registers, and leaves panels at the start of the next panel.
func sweep(panels Mem, dim Register, body func(d Register, low, high VecVirtual)) {
	d, low, high := GP64(), YMM(), YMM()
	XORQ(d, d)
	Label("dimension")
	VMOVUPS(panels, low)
	VMOVUPS(panels.Offset(32), high)
	body(d, low, high)
	advance(4*panelWidth, panels)
	INCQ(d)
	CMPQ(d, dim)
	JL(LabelRef("dimension"))
}

func project() {
	TEXT("projectAVX2", NOSPLIT, "func(x, panels *float32, dim, count int, out *float32)")
	Pragma("noescape")
	x, panels, out := pointer("x"), pointer("panels"), pointer("out")
	dim, count := Load(Param("dim"), GP64()), Load(Param("count"), GP64())
	while("panel", count, 1, func() {
		first, second := zeroed(), zeroed()
		sweep(panels, dim, func(d Register, low, high VecVirtual) {
			value := YMM()
			VBROADCASTSS(x.Idx(d, 4), value)
			VFMADD231PS(low, value, first)
			VFMADD231PS(high, value, second)
		})
		VMOVUPS(first, out)
		VMOVUPS(second, out.Offset(32))
		advance(4*panelWidth, out)
	})
	VZEROUPPER()
	RET()
}

// nearest finds, for four rows at once, the vector with the least
// bias - row·vector. Eight independent sums keep both FMA units busy.
func nearest() {
	constants := GLOBL("nearestConstants", RODATA|NOPTR)
	for i := range lanes {
		DATA(4*i, U32(i))
	}
	DATA(32, U32(lanes))
	DATA(36, U32(0x7f800000)) // +Inf

	TEXT("nearestAVX2", NOSPLIT, "func(rows *float32, stride int, panels, bias *float32, dim, count int, out *uint32)")
	Pragma("noescape")
	rows := []Mem{pointer("rows")}
	stride := Load(Param("stride"), GP64())
	for r := 1; r < blockRows; r++ {
		rows = append(rows, Mem{Base: GP64()})
		LEAQ(rows[r-1].Idx(stride, 4), rows[r].Base)
	}
	panels, bias := pointer("panels"), pointer("bias")
	dim, count := Load(Param("dim"), GP64()), Load(Param("count"), GP64())

	// The winners' numbers do not fit in registers beside the sums.
	winners, numbers := AllocLocal(32*blockRows), AllocLocal(32)
	var best [blockRows]VecVirtual
	first := YMM()
	VMOVUPS(constants, first)
	VMOVUPS(first, numbers)
	for r := range best {
		best[r] = YMM()
		VBROADCASTSS(constants.Offset(36), best[r])
		VMOVUPS(first, winners.Offset(32*r))
	}
	while("panel", count, 1, func() {
		scores := scorePanel(rows, panels, bias, dim)
		number, step := YMM(), YMM()
		VMOVUPS(numbers, number)
		VBROADCASTSS(constants.Offset(32), step)
		for half := range 2 {
			for r := range rows {
				better, winner := YMM(), YMM()
				VCMPPS(U8(lessThan), best[r], scores[r][half], better)
				VMINPS(best[r], scores[r][half], best[r])
				VMOVUPS(winners.Offset(32*r), winner)
				VBLENDVPS(better, number, winner, winner)
				VMOVUPS(winner, winners.Offset(32*r))
			}
			VPADDD(step, number, number)
		}
		VMOVUPS(number, numbers)
	})
	out := pointer("out")
	for r := range rows {
		least, losers := acrossLanes(best[r], VMINPS), YMM()
		VCMPPS(U8(lessThan), best[r], least, losers)
		VPOR(winners.Offset(32*r), losers, losers)
		VMOVD(acrossLanes(losers, VPMINUD).AsX(), out.Offset(4*r))
	}
	VZEROUPPER()
	RET()
}

func scorePanel(rows []Mem, panels, bias Mem, dim Register) (scores [blockRows][2]VecVirtual) {
	for r := range scores {
		for half := range 2 {
			scores[r][half] = YMM()
			VMOVUPS(bias.Offset(32*half), scores[r][half])
		}
	}
	advance(4*panelWidth, bias)
	sweep(panels, dim, func(d Register, low, high VecVirtual) {
		for r, row := range rows {
			value := YMM()
			VBROADCASTSS(row.Idx(d, 4), value)
			VFNMADD231PS(low, value, scores[r][0])
			VFNMADD231PS(high, value, scores[r][1])
		}
	})
	return scores
}

// acrossLanes folds the lanes of v with op and leaves the result in all lanes.
func acrossLanes(v VecVirtual, op func(...Op)) VecVirtual {
	result, other := YMM(), YMM()
	VPERM2F128(U8(1), v, v, other)
	op(other, v, result)
	for _, order := range []U8{0x4e, 0xb1} {
		VPERMILPS(order, result, other)
		op(other, result, result)
	}
	return result
}
