package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const wideBlockRows = 6 // with two panels, as many rows as the registers hold

// nearestWide is nearest for six rows and two panels at a time. It sums in the
// same order, so both choose the same vectors.
func nearestWide() {
	constants := GLOBL("wideConstants", RODATA|NOPTR)
	for i := range panelWidth + 1 {
		DATA(4*i, U32(i))
	}
	DATA(68, U32(infinity))

	TEXT("nearestAVX512", NOSPLIT, nearestSignature)
	Pragma("noescape")
	rows := rowPointers(wideBlockRows)
	panels, bias := pointer("panels"), pointer("bias")
	dim, count := Load(Param("dim"), GP64()), Load(Param("count"), GP64())
	panelBytes := GP64()
	IMUL3Q(U8(4*panelWidth), dim, panelBytes)

	var best, winners [wideBlockRows]VecVirtual
	number := ZMM()
	VMOVUPS(constants, number)
	for r := range rows {
		best[r], winners[r] = ZMM(), ZMM()
		VBROADCASTSS(constants.Offset(68), best[r])
		VMOVAPS(number, winners[r])
	}
	while("pair", count, 2, func() {
		scores := scorePanels(rows, panels, panels.Idx(panelBytes, 1), bias, dim, ZMM)
		ADDQ(panelBytes, panels.Base)
		for half := range 2 {
			for r := range rows {
				better := K()
				VCMPPS(U8(lessThan), best[r], scores[r][half], better)
				VMINPS(best[r], scores[r][half], best[r])
				VMOVDQA32(number, better, winners[r])
			}
			VPADDD_BCST(constants.Offset(64), number, number)
		}
	})
	out := pointer("out")
	for r := range rows {
		losers := K()
		VCMPPS(U8(lessThan), best[r], acrossWideLanes(best[r], VMINPS), losers)
		VPTERNLOGD(U8(0xff), winners[r], winners[r], losers, winners[r])
		VMOVD(acrossWideLanes(winners[r], VPMINUD).AsX(), out.Offset(4*r))
	}
	VZEROUPPER()
	RET()
}

func acrossWideLanes(v VecVirtual, op func(...Op)) VecVirtual {
	result, other := ZMM(), ZMM()
	for _, order := range []U8{0x4e, 0xb1} {
		VSHUFF32X4(order, v, v, other)
		op(other, v, result)
		VPERMILPS(order, result, other)
		op(other, result, result)
		v = result
	}
	return result
}

const tableSize = 256 // entries of a look-up table

// extremes finds the least and the greatest entry of a table.
func extremes() {
	TEXT("extremesAVX512", NOSPLIT, "func(table *[256]float32) (least, greatest float32)")
	Pragma("noescape")
	table := pointer("table")
	var results []Register
	for _, op := range []func(...Op){VMINPS, VMAXPS} {
		extreme := ZMM()
		VMOVUPS(table, extreme)
		for i := panelWidth; i < tableSize; i += panelWidth {
			op(table.Offset(4*i), extreme, extreme)
		}
		results = append(results, acrossWideLanes(extreme, op).AsX())
	}
	// Load and Store use SSE, which is slow while the upper halves are in use.
	VZEROUPPER()
	for i, result := range results {
		Store(result, ReturnIndex(i))
	}
	RET()
}

// roundDown turns each entry of a table into the byte (entry-least)*scale.
func roundDown() {
	TEXT("roundDownAVX512", NOSPLIT, "func(out *[256]byte, table *[256]float32, least, scale float32)")
	Pragma("noescape")
	out, table, least, scale := pointer("out"), pointer("table"), ZMM(), ZMM()
	oneLeast, oneScale := Load(Param("least"), XMM()), Load(Param("scale"), XMM())
	VBROADCASTSS(oneLeast, least)
	VBROADCASTSS(oneScale, scale)
	for i := 0; i < tableSize; i += panelWidth {
		x := ZMM()
		VMOVUPS(table.Offset(4*i), x)
		VSUBPS(least, x, x)
		VMULPS(scale, x, x)
		VCVTTPS2DQ(x, x)
		VPMOVDB(x, out.Offset(i))
	}
	VZEROUPPER()
	RET()
}

// addByteLookups holds a whole table of bytes in four registers, and looks up
// 64 codes at a time.
func addByteLookups() {
	TEXT("addByteLookupsAVX512", NOSPLIT, "func(dst *uint16, codes *byte, n int, table *[256]byte)")
	Pragma("noescape")
	dst, codes, n, table := pointer("dst"), pointer("codes"), Load(Param("n"), GP64()), pointer("table")
	var quarters [4]VecVirtual
	for i := range quarters {
		quarters[i] = ZMM()
		VMOVDQU64(table.Offset(64*i), quarters[i])
	}
	while("block", n, 64, func() {
		found, upper, isUpper := ZMM(), ZMM(), K()
		VMOVDQU64(codes, found)
		PREFETCHT0(codes.Offset(1024))
		VMOVDQA64(found, upper)
		VPMOVB2M(found, isUpper)
		VPERMI2B(quarters[1], quarters[0], found)
		VPERMI2B(quarters[3], quarters[2], upper)
		VMOVDQU8(upper, isUpper, found)
		VEXTRACTI64X4(U8(1), found, upper.AsY())
		for half, bytes := range []VecVirtual{found, upper} {
			words := ZMM()
			VPMOVZXBW(bytes.AsY(), words)
			VPADDW(dst.Offset(64*half), words, words)
			VMOVDQU64(words, dst.Offset(64*half))
		}
		advance(128, dst)
		advance(64, codes)
	})
	VZEROUPPER()
	RET()
}
