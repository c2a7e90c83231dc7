"""Generated requests, good and bad, against the API's own schema."""

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.api.conftest import bearer


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_no_request_causes_a_fault_or_an_answer_off_the_schema(server, busy, mode):
    schema = schemathesis.openapi.from_url(f"{server.url}/api/openapi.json", headers=bearer(server.token))
    schema.config.generation.update(with_security_parameters=False)
    statuses = set()

    @settings(max_examples=150)
    @given(schema.as_strategy(generation_mode=mode), st.booleans())
    def ask(case, real_session):
        if real_session and "/sessions/" in case.path and case.method != "DELETE":  # a generated id is never found
            case.path_parameters = {**case.path_parameters, "id": busy.session}
        checks = [schemathesis.checks.not_a_server_error, response_schema_conformance]
        statuses.add(case.call_and_validate(headers=bearer(server.token), checks=checks).status_code)

    ask()
    assert statuses >= ({200, 404} if mode.is_positive else {422})
