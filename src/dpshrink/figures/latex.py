"""Any text as ASCII that pdfLaTeX sets with no package, and in which nothing is a command."""

import unicodedata
from functools import reduce

_TEXT = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "§": r"\S{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "œ": r"\oe{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "ı": r"\i{}",
    "£": r"\pounds{}",
    "€": r"\texteuro{}",
    "‰": r"\textperthousand{}",
}
_GREEK = r"""
    α \alpha  β \beta  γ \gamma  δ \delta  ε \varepsilon  ζ \zeta  η \eta  θ \theta  ι \iota  κ \kappa  λ \lambda
    μ \mu  ν \nu  ξ \xi  ο o  π \pi  ρ \rho  σ \sigma  τ \tau  υ \upsilon  φ \varphi  χ \chi  ψ \psi  ω \omega
    ς \varsigma  ϵ \epsilon  ϑ \vartheta  ϕ \phi  ϖ \varpi  ϱ \varrho
    Γ \Gamma  Δ \Delta  Θ \Theta  Λ \Lambda  Ξ \Xi  Π \Pi  Σ \Sigma  Υ \Upsilon  Φ \Phi  Ψ \Psi  Ω \Omega
"""
_SIGNS = r"""
    − -  ± \pm  ∓ \mp  × \times  ÷ \div  · \cdot  ⋅ \cdot  ∗ *  ∘ \circ  • \bullet  ⋆ \star  ⊗ \otimes  ⊕ \oplus  ⁄ /
    ≤ \leq  ≥ \geq  ≠ \neq  ≈ \approx  ∼ \sim  ≃ \simeq  ≅ \cong  ≡ \equiv  ≍ \asymp  ∝ \propto  ≪ \ll  ≫ \gg
    ≲ \stackrel{<}{\sim}  ≳ \stackrel{>}{\sim}  ∞ \infty  √ \surd  ∑ \sum  ∏ \prod  ∫ \int  ∂ \partial  ∇ \nabla
    ∆ \Delta  ∈ \in  ∉ \notin  ⊂ \subset  ⊆ \subseteq  ⊃ \supset  ⊇ \supseteq  ∪ \cup  ∩ \cap  ∅ \emptyset
    ∀ \forall  ∃ \exists  ¬ \neg  ∧ \wedge  ∨ \vee  ⊥ \perp  ∣ \mid  ‖ \|  ∥ \|  ⟨ \langle  ⟩ \rangle  ℓ \ell
    ⌊ \lfloor  ⌋ \rfloor  ⌈ \lceil  ⌉ \rceil  ° ^\circ  ′ '  † \dagger  ‡ \ddagger  … \ldots
    → \rightarrow  ← \leftarrow  ↔ \leftrightarrow  ↑ \uparrow  ↓ \downarrow  ⇒ \Rightarrow  ⇔ \Leftrightarrow
"""
_WORDS = (_GREEK + _SIGNS).split()
_MATH = dict(zip(_WORDS[::2], _WORDS[1::2], strict=True))
_TEXT |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))  # TeX has no commands for these Greek capitals
# Each combining mark, as a command in text and in mathematics.
_ACCENTS = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", "ddot"),
    "\u030c": ("v", "check"),
    "\u0327": ("c", "underline"),
}
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def escape(text: str) -> str:
    """A character that TeX's own fonts lack is set as its code, such as U+4E2D."""
    pieces: list[str] = []
    for character in unicodedata.normalize("NFC", text):
        if character in _ACCENTS and pieces:
            pieces[-1] = _accented(pieces[-1], character)
        else:
            pieces.append(_escape_one(character))
    return "".join(pieces)


def _escape_one(character: str) -> str:
    if character in _MATH:
        return f"${_MATH[character]}$"
    if character in _TEXT:
        return _TEXT[character]
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    parts = unicodedata.normalize("NFD", character)
    if len(parts) > 1 and all(mark in _ACCENTS for mark in parts[1:]):
        return reduce(_accented, parts[1:], _escape_one(parts[0]))
    plainer = unicodedata.normalize("NFKC", character)
    if plainer != character:  # a superscript, a fraction, the micro sign, ...
        command = _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "")
        return f"{command}{{{escape(plainer)}}}"
    return _code(character)


def _code(character: str) -> str:
    return rf"\texttt{{U+{ord(character):04X}}}"


def _accented(piece: str, mark: str) -> str:
    in_text, in_math = _ACCENTS[mark]
    if piece.startswith("$") and piece.endswith("$"):
        return f"$\\{in_math}{{{piece.strip('$')}}}$"
    if piece.isalpha():
        return f"\\{in_text}{{{piece}}}"
    return piece + _code(mark)
