"""What this wheel was built from, and with."""

from typing import Dict, List, Optional

version: str = ""
flavour: str = ""
mode: str = ""
# None outside git.
commit: Optional[str] = None
# Whether a tracked file differed from that commit.
dirty: bool = False
# In UTC: SOURCE_DATE_EPOCH, else the time of the commit.
time: Optional[str] = None
# By language.
compilers: Dict[str, str] = {}
toolkit: Optional[str] = None
architectures: List[str] = []
