import sys

import fencepost


def refusal(url=None):
    try:
        fencepost.connect(url).claim("billing")
    except fencepost.FencepostError as error:
        return type(error).__name__
    return "granted"


if sys.argv[1:]:
    print(*map(refusal, sys.argv[1:]))
else:
    with fencepost.connect() as client, client.machine() as machine:
        print(machine.next_id(), machine.next_id())
        with client.claim("billing") as lease:
            print(lease.token, refusal())
        with client.claim("billing") as lease:
            print(lease.token)
