from itertools import permutations

import pytest

from interop.agents import LANGUAGES, Refused

NAME = 'bücher/{ü} "1" \U0001f512'


def test_each_languages_export_is_validated_and_released_in_the_others(start, url):
    agents = [start(language, url) for language in LANGUAGES]
    tokens = []
    for holder, releaser, witness in permutations(agents):
        token, exported = holder.call("claim", NAME, 60_000, 60_000, "plain")
        tokens.append(int(token))
        for other in (releaser, witness):
            assert other.call("validate", NAME, exported) == ["1"]
            assert other.call("validate", "another name", exported) == ["0"]
            other.call("assert_export", NAME, exported, "state_commit")

        assert releaser.call("release_export", NAME, exported) == ["1"]

        assert witness.call("validate", NAME, exported) == ["0"]
        assert witness.call("release_export", NAME, exported) == ["0"]
        with pytest.raises(Refused) as refused:
            holder.call("assert_current", "state_commit")
        assert (refused.value.kind, refused.value.reason) == ("FenceLost", "revoked")
    assert tokens == sorted(set(tokens))
