// Package kmeans clusters vectors.
package kmeans

import (
	"context"
	"math"
	"math/rand/v2"
	"sort"

	"github.com/pennondb/pennon/lance/internal/parallel"
	"github.com/pennondb/pennon/lance/internal/simd"
)

const (
	seedRounds = 8   // passes over the points to choose the first centroids
	chunkRows  = 240 // points in one unit of parallel work
	// A stage ends once fewer than one point in settled changes cluster.
	settled = 200
	// No stage has fewer points than this for each cluster, if there are as many.
	leastPerCluster = 32
)

// stages rough the centroids out on a part of the points, so that only the
// last few iterations pay for them all.
var stages = []struct{ divisor, iterations int }{{8, 10}, {4, 6}, {2, 4}, {1, 12}}

// Steps is the number of times that Train calls Options.Step.
var Steps = len(stages)

// Options shape one run. The result does not depend on Workers.
type Options struct {
	Clusters  int
	Workers   int
	Random    *rand.Rand
	Spherical bool   // cluster by direction, around centroids of length 1
	Step      func() // called after each stage, if not nil
}

type run struct {
	Options
	dim       int
	points    []float32
	centroids []float32
	cluster   []uint32  // of each point of the stage
	previous  []uint32  // the same, an iteration earlier
	distance  []float32 // from each point to the nearest centroid seeded so far
}

// Train returns row-major centroids for at least one row-major, finite point.
// The points must be in random order. With fewer distinct points than
// clusters, some centroids repeat.
func Train(ctx context.Context, points []float32, dim int, opts Options) ([]float32, error) {
	total := len(points) / dim
	r := &run{Options: opts, dim: dim, points: points, centroids: make([]float32, opts.Clusters*dim)}
	cluster, previous, distance := make([]uint32, total), make([]uint32, total), make([]float32, total)
	for i, stage := range stages {
		n := min(total, max(total/stage.divisor, leastPerCluster*opts.Clusters))
		r.cluster, r.previous, r.distance = cluster[:n], previous[:n], distance[:n]
		if i == 0 {
			if err := r.seed(ctx); err != nil {
				return nil, err
			}
		}
		if err := r.improve(ctx, stage.iterations); err != nil {
			return nil, err
		}
		if opts.Step != nil {
			opts.Step()
		}
	}
	return r.centroids, nil
}

// improve runs Lloyd's algorithm on the points of the stage.
func (r *run) improve(ctx context.Context, iterations int) error {
	pack, n := simd.PackL2, len(r.cluster)
	for iteration := range iterations {
		if r.Spherical {
			r.normalize()
			pack = simd.PackDot
		}
		r.cluster, r.previous = r.previous, r.cluster
		panels := pack(r.centroids, r.dim)
		err := parallel.Chunks(ctx, r.Workers, n, chunkRows, func(start, end int) {
			panels.Nearest(r.points[start*r.dim:], r.dim, r.cluster[start:end])
		})
		if err != nil {
			return err
		}
		r.reseed(r.moveToMeans())
		if iteration > 0 && differing(r.cluster, r.previous)*settled < n {
			break
		}
	}
	if r.Spherical {
		r.normalize()
	}
	return nil
}

func (r *run) point(i int) []float32    { return r.points[i*r.dim : (i+1)*r.dim] }
func (r *run) centroid(c int) []float32 { return r.centroids[c*r.dim : (c+1)*r.dim] }

// seed is k-means++ drawing several centroids a round, which lets it use the
// blocked kernel and cost about as much as one iteration.
func (r *run) seed(ctx context.Context) error {
	for i := range r.distance {
		r.distance[i] = math.MaxFloat32
	}
	perRound := (r.Clusters + seedRounds - 1) / seedRounds
	for first := 0; first < r.Clusters; first += perRound {
		last, draw := min(first+perRound, r.Clusters), r.drawByDistance()
		for c := first; c < last; c++ {
			copy(r.centroid(c), draw())
		}
		panels := simd.PackL2(r.centroids[first*r.dim:last*r.dim], r.dim)
		err := parallel.Chunks(ctx, r.Workers, len(r.cluster), chunkRows, func(start, end int) {
			panels.Nearest(r.points[start*r.dim:], r.dim, r.cluster[start:end])
			for i := start; i < end; i++ {
				r.distance[i] = min(r.distance[i], simd.SquaredL2(r.point(i), r.centroid(first+int(r.cluster[i]))))
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// drawByDistance returns a source of points, each as likely as it is distant.
func (r *run) drawByDistance() func() []float32 {
	cumulative, total := make([]float64, len(r.distance)), 0.0
	for i, d := range r.distance {
		total += float64(d)
		cumulative[i] = total
	}
	return func() []float32 {
		target := r.Random.Float64() * total
		return r.point(sort.Search(len(cumulative)-1, func(i int) bool { return cumulative[i] > target }))
	}
}

// moveToMeans centres each centroid on its points and returns those with none.
func (r *run) moveToMeans() (empty []int) {
	sums, counts := make([]float32, len(r.centroids)), make([]int, r.Clusters)
	for i, c := range r.cluster {
		simd.AddScaled(sums[int(c)*r.dim:][:r.dim], r.point(i), 1)
		counts[c]++
	}
	for c, count := range counts {
		if count == 0 {
			empty = append(empty, c)
			continue
		}
		for d, sum := range sums[c*r.dim:][:r.dim] {
			r.centroids[c*r.dim+d] = sum / float32(count)
		}
	}
	return empty
}

// reseed moves unused centroids to points that their own centroid fits badly.
func (r *run) reseed(empty []int) {
	if len(empty) == 0 {
		return
	}
	for i, c := range r.cluster {
		r.distance[i] = simd.SquaredL2(r.point(i), r.centroid(int(c)))
	}
	draw := r.drawByDistance()
	for _, c := range empty {
		copy(r.centroid(c), draw())
	}
}

func (r *run) normalize() {
	for c := range r.Clusters {
		centroid := r.centroid(c)
		if length := float32(math.Sqrt(float64(simd.Dot(centroid, centroid)))); length > 0 {
			for d := range centroid {
				centroid[d] /= length
			}
		}
	}
}

func differing(a, b []uint32) (n int) {
	for i := range a {
		if a[i] != b[i] {
			n++
		}
	}
	return n
}
