<?php
spin(200000);
