package conformance

// A rule is one of the duties in schemas/README.md. Its check runs on a copy of the
// worker of its own, and may find that another rule is broken.
type rule struct {
	name  string
	level Level
	check func(*sandbox) // nil if firstExchange checks the rule
	fix   string
}

var rules = []rule{
	{"connect", Minimal, nil, "Start a worker that connects to $RONDO_NATS and keeps running. The URL holds a token, which some clients need as an option."},
	{"consumer", Minimal, nil, "Create the durable pull consumer exactly as the protocol gives it, under $RONDO_PREFIX, and pull from it."},
	{"reply", Minimal, nil, `Publish the result with JetStream, to the subject in the signal's "reply" field.`},
	{"envelope", Minimal, checkEnvelope, `Send a MessagePack map with "v": 1, the role's content, and its meta as JSON text. Ignore fields that you do not know.`},
	{"ack", Minimal, checkAck, "Ack the signal once JetStream has answered that its result is stored, or its claim, and never before."},
	{"duplicate", Minimal, checkDuplicate, `Take the publish error 10077 "maximum messages per subject exceeded" for success, and ack.`},
	{"keep-alive", Minimal, checkKeepAlive, "Mark the signal in progress, or renew its claim, every 5 s while the role runs, from a timer that the role cannot block."},
	{"failure", Minimal, checkFailure, `Catch the role's error, publish {v: 1, attempt: {outcome: "failed", error}}, ack, and carry on.`},
	{"claim", Full, checkClaim, "Claim each dispatch and ack its signal. Run it only if the claim names this worker, and this worker does not hold it yet."},
	{"open", Full, checkOpen, "Read the log just before starting a role. If a record of any version has closed the dispatch, report nothing."},
	{"renew", Full, checkRenew, `Every 5 s, publish a Holder with ranMs on the claim's subject, with the header "Nats-TTL: 10m".`},
	{"holder", Full, checkHolder, "While holding a dispatch, answer requests on P.holder.THREAD.DISPATCH with a Holder."},
	{"cancel", Full, checkCancel, `Read the log on a hint and at each renewal. If it has closed the dispatch, and only then, stop the role and report "stopped".`},
	{"hold", Full, checkHold, "Keep a result, and publish it again every 5 s, until a receipt or the log says that its dispatch is closed."},
	{"reconnect", Full, checkReconnect, "Reconnect for ever and keep roles running. Then create the consumer again if it is gone, and claim nothing for 3 s."},
	{"drain", Full, checkDrain, "On SIGTERM stop pulling, finish the steps in hand, and exit with 0. A wrapper must exec the worker, or pass the signal on."},
	{"no-hoarding", Full, checkHoarding, "Ask for as many signals as there are free slots, and no more. A client's own buffering asks for more."},
	{"timeout", Full, checkTimeout, `Stop the role timeoutMs after it started, and report "failed".`},
	{"chain", Full, checkChain, "Give the role every message in the log up to the signal's seq, in order."},
	{"content", Full, checkContent, "Store text of more than 65,536 bytes in chunks of 524,288. Fetch every {sha256, size}, and fail the attempt if its hash is wrong."},
	{"account", Full, checkAccount, `Give worker, startedAt, endedAt and output in the result's "attempt".`},
	{"presence", Full, checkPresence, "Answer requests on P.rollcall and P.worker.QUEUE.ROLE with a Presence."},
	{"garbage", Full, checkGarbage, "Terminate a signal that cannot be decoded or disagrees with its subject, and carry on."},
	{"newer", Full, checkNewer, `Leave a signal with "v" above 1 unanswered and unacked, and carry on.`},
}
