"""PyInstaller sees neither imports by name nor those of compiled modules, so it gets them all."""

from PyInstaller.utils.hooks import collect_submodules

hiddenimports = collect_submodules("fastgnb", lambda name: "._pyinstaller" not in name)
