"""The settings of `caption-writer`."""

from typing import Annotated, Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from limner.sdk import OPERATIONAL, PluginSettings

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
Price = Annotated[float | None, Field(ge=0, allow_inf_nan=False), OPERATIONAL]


class WriterSettings(PluginSettings):
    # The fingerprint includes the digest of the weights, so their name or path is left out.
    model: Annotated[str, OPERATIONAL] = DEFAULT_MODEL
    revision: Annotated[str | None, OPERATIONAL] = None
    prompt: Annotated[str, Field(pattern=r"\S")] = "Write a descriptive caption for this image."
    max_tokens: Annotated[int | None, Field(ge=8, le=32_000)] = None
    endpoint: Annotated[HttpUrl | None, OPERATIONAL] = None
    api_key: Annotated[SecretStr | None, OPERATIONAL] = None
    concurrency: Annotated[int, Field(ge=1, le=256), OPERATIONAL] = 4
    requests_per_minute: Annotated[float | None, Field(gt=0), OPERATIONAL] = None
    input_price: Price = None
    output_price: Price = None
    spending_cap: Price = None

    @property
    def token_limit(self) -> int:
        """`max_tokens`, or its default for an endpoint or a local model."""
        return self.max_tokens or (400 if self.endpoint else 64)

    @property
    def has_prices(self) -> bool:
        return self.input_price is not None and self.output_price is not None

    def compute_cost(self, input_tokens: int, output_tokens: int) -> float:
        """Return the cost of these tokens. Prices are per million tokens, and default to 0."""
        input_cost = input_tokens * (self.input_price or 0)
        output_cost = output_tokens * (self.output_price or 0)
        return (input_cost + output_cost) / 1e6

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if self.spending_cap is not None and not self.has_prices:
            raise ValueError("spending_cap needs input_price and output_price")
        if self.endpoint and "model" not in self.model_fields_set:
            raise ValueError("endpoint needs model, the name of the model on that server")
        if self.endpoint and (self.endpoint.username or self.endpoint.query):
            raise ValueError(
                "endpoint is stored with the results, so it must have no credentials or query "
                "string; use api_key"
            )
        return self
