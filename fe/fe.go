// Package fe runs a Pennon frontend: the node that replicates the cluster's state and speaks SQL.
package fe
