package clustertest

import (
	"fmt"
	"slices"
)

// S3Properties spells the keys of the cluster's endpoint for a catalog or for s3().
func (c *Cluster) S3Properties() string {
	s3 := c.Info().S3
	return fmt.Sprintf(`"s3.endpoint"="%s", "s3.region"="%s", "s3.access_key"="%s", "s3.secret_key"="%s", "use_path_style"="true"`, s3.Endpoint, s3.Region, s3.AccessKey, s3.SecretKey)
}

// AwaitJob returns an index job's row once it is in a state, and fails the test if it ends in another.
func (s SQL) AwaitJob(id, state string) (job map[string]string) {
	s.t.Helper()
	Eventually(s.t, func() error {
		if job = s.Records("SHOW BUILD INDEX WHERE JobId = " + id)[0]; job["State"] != state && slices.Contains([]string{"FINISHED", "FAILED", "CANCELLED"}, job["State"]) {
			s.t.Fatalf("job %s ended as %s, not %s: %s", id, job["State"], state, job["Msg"])
		}
		return Expect(job["State"], state)
	})
	return job
}

// Index runs an index statement, and waits until its job has finished.
func (s SQL) Index(statement string) {
	s.t.Helper()
	s.AwaitJob(s.Text(statement), "FINISHED")
}
