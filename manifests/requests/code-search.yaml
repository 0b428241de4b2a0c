# yaml-language-server: $schema=../schemas/request.json
name: code-search
reason: An MCP server with which agents search the site's code
artifacts:
  - pypi: code-index-mcp
    python: "3.12"
