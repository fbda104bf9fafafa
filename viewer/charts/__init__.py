"""From curves to the lines and axes that any renderer draws."""
