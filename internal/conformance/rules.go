package conformance

// A rule is one of the duties in schemas/README.md.
type rule struct {
	name  string
	level Level
	fix   string
}

var rules = []rule{
	{"connect", Minimal, "Start a worker that connects to $RONDO_NATS and keeps running. The URL holds a token, which some clients need as an option."},
	{"consumer", Minimal, "Create the durable pull consumer exactly as the protocol gives it, under $RONDO_PREFIX, and pull from it."},
	{"reply", Minimal, `Publish the result with JetStream, to the subject in the signal's "reply" field.`},
	{"envelope", Minimal, `Send a MessagePack map with "v": 1, the role's content, and its meta as JSON text. Ignore fields that you do not know.`},
	{"ack", Minimal, "Wait for JetStream to answer that the result is stored, and then, only then, ack the signal."},
	{"duplicate", Minimal, `Take the publish error 10077 "maximum messages per subject exceeded" for success, and ack.`},
	{"keep-alive", Minimal, "Mark the signal in progress every 5 s while the role runs, from a timer that the role cannot block."},
	{"failure", Minimal, `Catch the role's error, publish {v: 1, attempt: {outcome: "failed", error}}, ack, and carry on.`},
	{"presence", Full, "Answer requests on P.rollcall and P.worker.QUEUE.ROLE with a Presence."},
	{"account", Full, `Give worker, startedAt, endedAt and output in the result's "attempt".`},
	{"chain", Full, "Give the role every message in the log up to the signal's seq, in order."},
	{"store-content", Full, "Store a content or meta of more than 65,536 bytes in chunks of 524,288, and send its {sha256, size}."},
	{"fetch-content", Full, "Fetch the chunks of every {sha256, size} and check the hash. Fail the attempt if that cannot be done."},
	{"timeout", Full, `Stop the role timeoutMs after it started, and report "failed".`},
	{"no-hoarding", Full, "Ask for as many signals as there are free slots, and no more. A client's own buffering asks for more."},
	{"holder", Full, "While holding a dispatch, answer requests on P.holder.THREAD.DISPATCH with a Holder."},
	{"cancel-hint", Full, `On a hint, read the log at once. If it has closed the dispatch, and only then, stop the role and report "stopped".`},
	{"cancel-log", Full, `Read the log at each keep-alive. If it has closed the dispatch, stop the role and report "stopped".`},
	{"hold", Full, "Keep a result, and publish it again every 5 s, until a receipt or the log says that its dispatch is closed."},
	{"repeat", Full, `Before running a signal that is redelivered or has "again", look for a holder, a result in the queue, and the dispatch's end in the log.`},
	{"lost", Full, `Look for 2 s for the holder of a redelivered signal. If nothing accounts for it, report "lost" and do not run it.`},
	{"garbage", Full, "Terminate a signal that cannot be decoded or disagrees with its subject, and carry on."},
	{"newer", Full, `Leave a signal with "v" above 1 unanswered and unacked, and carry on.`},
	{"drain", Full, "On SIGTERM stop pulling, finish the steps in hand, and exit with 0. A wrapper must exec the worker, or pass the signal on."},
	{"reconnect", Full, "Reconnect for ever, keep roles running, publish their results until stored, and create the consumer again if it is gone."},
}

// A check tries one rule on a worker of its own. On the way it may find that
// another is broken.
type check struct {
	rule string
	run  func(*bench)
}

// The slow checks come first, so that the quick ones fill the time that they leave.
var checks = []check{
	{"keep-alive", checkKeepAlive},
	{"hold", checkHold},
	{"reconnect", checkReconnect},
	{"repeat", checkRepeat},
	{"lost", checkLost},
	{"cancel-log", checkCancelByLog},
	{"drain", checkDrain},
	{"no-hoarding", checkHoarding},
	{"cancel-hint", checkCancelByHint},
	{"ack", checkAck},
	{"holder", checkHolder},
	{"presence", checkPresence},
	{"timeout", checkTimeout},
	{"newer", checkNewer},
	{"garbage", checkGarbage},
	{"chain", checkChain},
	{"store-content", checkStoreContent},
	{"fetch-content", checkFetchContent},
	{"account", checkAccount},
	{"envelope", checkEnvelope},
	{"duplicate", checkDuplicate},
	{"failure", checkFailure},
}
