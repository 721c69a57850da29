package kmeans

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func train(t *testing.T, points []float32, dim, clusters, workers int) []float32 {
	t.Helper()
	centroids, err := Train(t.Context(), points, dim, Options{
		Clusters: clusters, Workers: workers, Random: rand.New(rand.NewPCG(1, 2)),
	})
	if err != nil {
		t.Fatal(err)
	}
	return centroids
}

func TestFindsSeparatedClustersWhateverTheWorkers(t *testing.T) {
	var points []float32
	for i := range 3000 {
		points = append(points, float32(i%5*1000+i%3-1))
	}
	centroids := train(t, points, 1, 5, 1)
	if other := train(t, points, 1, 5, 4); !slices.Equal(centroids, other) {
		t.Errorf("one worker found %v and four found %v", centroids, other)
	}
	if slices.Sort(centroids); !slices.Equal(centroids, []float32{0, 1000, 2000, 3000, 4000}) {
		t.Errorf("centroids %v", centroids)
	}
}

func TestRarePointsAmongDuplicatesEachGetACentroid(t *testing.T) {
	points := make([]float32, 2000)
	for i := range 100 {
		points[i*7] = float32(i + 1)
	}
	centroids := train(t, points, 1, 256, 2)
	for _, p := range points {
		if !slices.Contains(centroids, p) {
			t.Fatalf("no centroid at %v", p)
		}
	}
}

func TestLaterStagesSeeThePointsThatEarlierOnesLeftOut(t *testing.T) {
	points := make([]float32, 4000)
	points[len(points)-1] = 7
	if centroids := train(t, points, 1, 2, 1); !slices.Contains(centroids, 0) || !slices.Contains(centroids, 7) {
		t.Errorf("centroids %v", centroids)
	}
}

func TestStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Train(ctx, []float32{1, 2, 3}, 1, Options{Clusters: 2, Random: rand.New(rand.NewPCG(1, 2)), Step: cancel})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}
