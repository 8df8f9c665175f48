extends: _hover.yaml
name: Hover in still air
