"""Say what went wrong with a job, and what to do about it."""

from langchain_core import exceptions

from ctxviz.agents.providers import provider_of
from ctxviz.agents.runs import RunSpec
from ctxviz.trail.errors import Unusable
from ctxviz.trail.keys import describe_error


def explain(error: BaseException, spec: RunSpec) -> str:
    if isinstance(error, Unusable):
        return str(error)
    return " ".join(filter(None, [_advice(error, spec), describe_error(error)]))


def _advice(error: BaseException, spec: RunSpec) -> str:
    # Not every provider's package raises LangChain's own classes, but each gives the HTTP status.
    status = getattr(error, "status_code", None)
    if isinstance(error, exceptions.ContextOverflowError) or status == 413:
        return (
            "The input overflowed the window. Set the window to no more than the model accepts, and"
            " offload or summarise sooner."
        )
    # Google answers a wrong key as it would any bad request.
    if (
        isinstance(error, exceptions.ModelAuthenticationError)
        or status == 401
        or "key not valid" in str(error)
    ):
        variables = [provider.key_variable for name in spec.models if (provider := provider_of(name))]
        where = " and ".join(dict.fromkeys(variables)) or "the key in the environment"
        return f"The provider refused the API key. Check {where}, or the key typed on the Run page."
    if isinstance(error, exceptions.ModelPermissionDeniedError) or status == 403:
        return "The API key is not allowed to use this model. Choose another model or key."
    if isinstance(error, exceptions.ModelRateLimitError) or status == 429:
        return "The provider's rate limit or quota was reached. Wait a minute or check the plan, then go on."
    if isinstance(error, exceptions.ModelNotFoundError) or status == 404:
        return "The provider does not know this model. Check its name, and the base URL if there is one."
    unreachable = (exceptions.ModelConnectionError, exceptions.ModelTimeoutError)
    if isinstance(error, unreachable) or type(error).__name__ == "ConnectError":
        return "The server did not answer. Check the network, and that the server is running."
    return ""
