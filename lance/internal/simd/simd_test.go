package simd

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// smallIntegers keeps all sums exact, so kernels must agree to the last bit.
func smallIntegers(r *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(r.IntN(17) - 8)
	}
	return values
}

func TestKernelsMatchPortableCodeOnEveryLengthAndAlignment(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	table := (*[256]float32)(smallIntegers(r, 256))
	for n := range 140 {
		left, right, codes := smallIntegers(r, n+16), smallIntegers(r, n+16), make([]byte, n+16)
		for i := range codes {
			codes[i] = byte(r.Uint32())
		}
		for offsets := range 64 {
			i, j := offsets/8, offsets%8
			a, b := left[i:i+n], right[j:j+n]
			if got, want := Dot(a, b), dotGo(a, b); got != want {
				t.Fatalf("Dot, length %d at %d and %d: %v, want %v", n, i, j, got, want)
			}
			if got, want := SquaredL2(a, b), squaredL2Go(a, b); got != want {
				t.Fatalf("SquaredL2, length %d at %d and %d: %v, want %v", n, i, j, got, want)
			}
			// Whole buffers are compared, to catch a write past either end.
			got, want := slices.Clone(left), slices.Clone(left)
			AddScaled(got[i:i+n], b, -3)
			addScaledGo(want[i:i+n], b, -3)
			AddLookups(got[i:i+n], codes[j:], table)
			addLookupsGo(want[i:i+n], codes[j:], table)
			if !slices.Equal(got, want) {
				t.Fatalf("AddScaled and AddLookups, length %d at %d and %d: %v, want %v", n, i, j, got, want)
			}
		}
	}
}

func TestPanelsMatchPortableCodeAndBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for dim := 1; dim <= 35; dim++ {
		for count := 1; count <= 70; count++ {
			vectors, stride, n := smallIntegers(r, count*dim), dim+r.IntN(3), r.IntN(14)+1
			rows := smallIntegers(r, n*stride+8)[count%8:]
			negatedDot := func(a, b []float32) float32 { return -dotGo(a, b) }
			for p, distance := range map[*Panels]func(a, b []float32) float32{
				PackL2(vectors, dim): squaredL2Go, PackDot(vectors, dim): negatedDot,
			} {
				got, portable, want := make([]uint32, n), make([]uint32, n), make([]uint32, n)
				p.Nearest(rows, stride, got)
				p.nearestGo(rows, stride, portable)
				for i := range want {
					row := rows[i*stride:][:dim]
					for v := range count {
						if distance(row, vectors[v*dim:]) < distance(row, vectors[int(want[i])*dim:]) {
							want[i] = uint32(v)
						}
					}
				}
				if wide {
					narrow := make([]uint32, n)
					if p.nearestInBlocks(nearestAVX2, blockRows, rows, stride, narrow); !slices.Equal(narrow, want) {
						t.Fatalf("%d vectors of %d: AVX2 gives %v, want %v", count, dim, narrow, want)
					}
				}
				if !slices.Equal(got, want) || !slices.Equal(portable, want) {
					t.Fatalf("%d vectors of %d: %v, portable %v, want %v", count, dim, got, portable, want)
				}
			}
			products := make([]float32, 96)
			PackDot(vectors, dim).Project(rows, products)
			for v := range count {
				if want := dotGo(rows[:dim], vectors[v*dim:]); products[v] != want {
					t.Fatalf("Project, vector %d of %d by %d: %v, want %v", v, count, dim, products[v], want)
				}
			}
		}
	}
}

func TestNearestFarFromTheOrigin(t *testing.T) {
	got := make([]uint32, 3)
	PackL2([]float32{1e5, 1e5 + 1, 1e5 + 2}, 1).Nearest([]float32{1e5 + 2, 1e5, 1e5 + 1}, 1, got)
	if !slices.Equal(got, []uint32{2, 0, 1}) {
		t.Fatal(got)
	}
}

func TestNearestNeverPicksPadding(t *testing.T) {
	inf := float32(math.Inf(1))
	got := make([]uint32, 5)
	PackL2([]float32{1, 2, 3}, 1).Nearest([]float32{inf, -inf, inf - inf, 3e38, -3e38}, 1, got)
	if slices.Max(got) > 2 {
		t.Fatal(got)
	}
}

func TestHalves(t *testing.T) {
	widen := func(bits uint16) float32 {
		var x [1]float32
		Widen(x[:], binary.LittleEndian.AppendUint16(nil, bits))
		return x[0]
	}
	for bits, want := range map[uint16]float32{1: 0x1p-24, 0x400: 0x1p-14, 0x3c00: 1, 0xc100: -2.5, 0x7bff: MaxHalf} {
		if got := widen(bits); got != want {
			t.Errorf("Widen(%#x) = %v, want %v", bits, got, want)
		}
	}
	for bits := range uint16(0x7bff) {
		x, next := widen(bits), widen(bits+1)
		if Narrow(x) != bits || Narrow(-x) != bits|0x8000 || Narrow((x+next)/2) != (bits+1)&^1 {
			t.Fatalf("Narrow is wrong near %#x", bits)
		}
	}
	if got := Narrow(1e9); got != 0x7bff {
		t.Errorf("Narrow(1e9) = %#x", got)
	}
}

func BenchmarkNearest(b *testing.B) {
	r := rand.New(rand.NewPCG(3, 3))
	p, rows, out := PackL2(smallIntegers(r, 256*16), 16), smallIntegers(r, 1024*16), make([]uint32, 1024)
	for b.Loop() {
		p.Nearest(rows, 16, out)
	}
}

func BenchmarkAddLookups(b *testing.B) {
	var table [256]float32
	dst, codes := make([]float32, 512), make([]byte, 512)
	for name, add := range map[string]func([]float32, []byte, *[256]float32){"chosen": AddLookups, "portable": addLookupsGo} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				add(dst, codes, &table)
			}
		})
	}
}
