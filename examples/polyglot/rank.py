"""The role "rank": finds the files that change most, and what changes with each."""

import json
from collections import Counter

from meta import RankMeta, RankMetaHotspotsItem

from rondo_worker import Message, Result, Step, Worker

worker = Worker("hotspots")


@worker.role("rank")
def rank(messages: list[Message], step: Step) -> Result[RankMeta]:
    commits: list[dict[str, int]] = json.loads(messages[-1].content)
    changes = Counter(path for commit in commits for path in commit)
    print(f"{len(changes)} files in {len(commits)} commits", file=step)
    hotspots = []
    for path, count in changes.most_common(10):
        own = [commit for commit in commits if path in commit]
        hotspot: RankMetaHotspotsItem = {"path": path, "commits": count, "lines": sum(commit[path] for commit in own)}
        partners = Counter(other for commit in own for other in commit if other != path)
        for partner, together in partners.most_common(1):
            if together > 1:  # Once is chance.
                hotspot["partner"] = partner
        hotspots.append(hotspot)
    return Result(f"ranked {len(changes)} files", {"hotspots": hotspots})


worker.run()
