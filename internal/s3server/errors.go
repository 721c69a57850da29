package s3server

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
)

// An apiError is a failure that S3 has a code for.
type apiError struct {
	status        int
	code, message string
}

func (e *apiError) Error() string { return e.code + ": " + e.message }

var (
	errUnsigned      = &apiError{http.StatusForbidden, "AccessDenied", "The request must be signed with Signature Version 4."}
	errAccessKey     = &apiError{http.StatusForbidden, "InvalidAccessKeyId", "The access key is not known."}
	errSignature     = &apiError{http.StatusForbidden, "SignatureDoesNotMatch", "The signature is wrong. Check the secret key."}
	errSkewed        = &apiError{http.StatusForbidden, "RequestTimeTooSkewed", "The request's time is over 15 minutes from the server's."}
	errExpired       = &apiError{http.StatusForbidden, "AccessDenied", "The signed URL has expired."}
	errOutsideBucket = &apiError{http.StatusForbidden, "AccessDenied", "The key follows a link that leaves the bucket."}

	errBucketName   = &apiError{http.StatusBadRequest, "InvalidBucketName", "A bucket's name has 3 to 63 lower-case letters, digits, dots or hyphens, and starts and ends with a letter or digit."}
	errNoSuchBucket = &apiError{http.StatusNotFound, "NoSuchBucket", "The bucket does not exist."}
	errBucketExists = &apiError{http.StatusConflict, "BucketAlreadyOwnedByYou", "The bucket already exists."}

	errNoSuchKey    = &apiError{http.StatusNotFound, "NoSuchKey", "The key does not exist."}
	errKeyTooLong   = &apiError{http.StatusBadRequest, "KeyTooLongError", "A key has at most 1,024 bytes, and at most 255 between slashes."}
	errKeyShape     = &apiError{http.StatusBadRequest, "InvalidURI", `A key must be UTF-8 without NUL, and no part between slashes may be empty, "." or "..".`}
	errKeyConflict  = invalidArgument("Objects are plain files, so a key cannot be both an object and the folder of another.")
	errPrecondition = &apiError{http.StatusPreconditionFailed, "PreconditionFailed", "A condition of the request does not hold."}
	errRange        = &apiError{http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The range is outside the object."}

	errIncompleteBody = &apiError{http.StatusBadRequest, "IncompleteBody", "The body does not have its declared length."}
	errChunk          = &apiError{http.StatusBadRequest, "InvalidRequest", "The aws-chunked body is malformed."}
	errPayloadHash    = &apiError{http.StatusBadRequest, "XAmzContentSHA256Mismatch", "The body does not match x-amz-content-sha256."}
	errDigest         = &apiError{http.StatusBadRequest, "BadDigest", "The body does not match its checksum."}
	errTooLarge       = &apiError{http.StatusBadRequest, "EntityTooLarge", "One request carries at most 5 GiB. Use a multipart upload."}

	errNoSuchUpload = &apiError{http.StatusNotFound, "NoSuchUpload", "The upload does not exist. It was completed or aborted, or the server restarted."}
	errInvalidPart  = &apiError{http.StatusBadRequest, "InvalidPart", "A listed part is missing, or has another ETag."}
	errPartOrder    = &apiError{http.StatusBadRequest, "InvalidPartOrder", "Parts must be listed in ascending order."}
	errPartTooSmall = &apiError{http.StatusBadRequest, "EntityTooSmall", "Every part but the last must have at least 5 MiB."}
)

func invalidArgument(format string, args ...any) *apiError {
	return &apiError{http.StatusBadRequest, "InvalidArgument", fmt.Sprintf(format, args...)}
}

func malformedXML(reason string) *apiError {
	return &apiError{http.StatusBadRequest, "MalformedXML", "The XML body is refused: " + reason + "."}
}

func malformedAuthorization(reason string) *apiError {
	return &apiError{http.StatusBadRequest, "AuthorizationHeaderMalformed", "The authorization is malformed: " + reason + "."}
}

func notImplemented(what string) *apiError {
	return &apiError{http.StatusNotImplemented, "NotImplemented", what + " is not supported by this S3 endpoint."}
}

// classify logs any error that is the server's fault, such as a full disk.
func classify(r *http.Request, err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errIncompleteBody
	}
	if r.Context().Err() == nil {
		slog.Error("S3 request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	return &apiError{http.StatusInternalServerError, "InternalError", err.Error()}
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	failure := classify(r, err)
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(failure.status)
	// A client that has gone cannot be told anything more.
	_ = xml.NewEncoder(w).Encode(struct {
		XMLName                 xml.Name `xml:"Error"`
		Code, Message, Resource string
	}{Code: failure.code, Message: failure.message, Resource: r.URL.Path})
}
