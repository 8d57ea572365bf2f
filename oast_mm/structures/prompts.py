"""User input that selects objects."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TextPrompt:
    """A referring expression.

    Attributes:
        output_index: The position of its result in each frame's list of results. Prompts with the same
            ``output_index`` are the objects of one result, and need different values of ``object_id``.
    """

    text: str
    object_id: int = 1
    output_index: int = 0


type Prompt = TextPrompt
