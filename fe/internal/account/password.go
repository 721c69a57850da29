package account

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"

	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

// hash runs before a command is proposed, so no password enters the log.
func hash(password string) *pb.Password {
	if password == "" {
		return nil
	}
	first1, first256 := sha1.Sum([]byte(password)), sha256.Sum256([]byte(password))
	second1, second256 := sha1.Sum(first1[:]), sha256.Sum256(first256[:])
	return &pb.Password{DoubleSha1: second1[:], DoubleSha256: second256[:]}
}

// Denied is the one answer to a wrong name and to a wrong password.
func Denied(name string) error {
	return rpc.Errorf(rpc.Unauthorized, "access denied for user %.64q", name)
}

// CheckPassword returns an rpc.Unauthorized error unless the password is the user's.
func CheckPassword(r state.Reader, name, password string) error {
	account := Find(r, name)
	if account == nil || subtle.ConstantTimeCompare(account.Password.GetDoubleSha256(), hash(password).GetDoubleSha256()) != 1 {
		return Denied(name)
	}
	return nil
}
