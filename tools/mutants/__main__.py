"""`python -m mutants [WORD...]` scores each bug, or those whose identifiers hold a WORD. It fails if one survives."""

import sys

from mutants import campaign, switches
from ptformat_conformance.model.corpus import frozen_corpus


def main(words):
    chosen = [name for name in switches.all_bugs() if not words or any(word in name for word in words)]
    if not chosen:
        sys.exit(f"no bug's identifier holds {' or '.join(words)}")
    corpus = frozen_corpus()
    cases, findings = corpus.cases(), {}
    with campaign.started(cases) as scoring:
        print(f"Without a bug, the loader passes {len({case for case, _ in scoring.passed})} of {len(cases)} cases.\n")
        print(f"{'bug':72} {'cases':>5}  first case")
        for identifier in chosen:
            findings[identifier] = scoring.examine(identifier)
            caught = findings[identifier].cases()
            print(f"{identifier:72} {len(caught):5}  {caught[0] if caught else 'SURVIVED'}", flush=True)
    survivors = [name for name, finding in findings.items() if not finding.changed]
    blatant = [name for name, finding in findings.items() if not finding.reads_state_dict]
    counts = {
        "planted": len(findings),
        "caught": len(findings) - len(survivors),
        "caught at the tensors level": sum(bool(finding.cases("tensors")) for finding in findings.values()),
        "caught by the core profile": sum(
            any(corpus.case(case).profile == "core" for case in finding.cases()) for finding in findings.values()
        ),
        "caught by one case only": sum(len(finding.cases()) == 1 for finding in findings.values()),
        "never raise an error": sum(finding.silent for finding in findings.values()),
    }
    print("", *(f"{count:5} {what}" for what, count in counts.items()), sep="\n")
    for name in survivors:
        print(f"error: no case catches {name}")
    for name in blatant:
        print(f"error: {name} is too blatant to count: it fails {campaign.PLAIN_STATE_DICT}")
    return 1 if survivors or blatant else 0


sys.exit(main(sys.argv[1:]))
