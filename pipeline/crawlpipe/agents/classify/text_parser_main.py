"""The entry point of a child process that also reads main text."""

from crawlpipe.agents.classify.parser_main import main
from crawlpipe.parsing.text.extract import load_libraries

if __name__ == "__main__":
    main(load_libraries)
